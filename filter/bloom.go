package filter

import (
	"errors"
	"io"
	"math"
	"sync/atomic"
)

// ErrIncompatible reports a union of filters that differ in size or layout.
var ErrIncompatible = errors.New("filters are incompatible")

// Bloom is a blocked Bloom filter of fixed size. Past its capacity it still has
// no false negatives, but its false-positive rate rises. An item's bits lie in
// one cache line, or in a few at rates under 0.07%.
//
// AddUnshared and the methods that load a filter need exclusive access. All others
// are safe for concurrent use and take no lock. A method that reads the whole
// filter sees at least the adds that finished before it began.
//
// The zero value is only useful to load a saved filter into. It has no bits, so
// it answers "maybe" to everything.
type Bloom struct {
	bits         LineBloom
	linesPerItem int
	capacity     int
}

// NewBloom returns an empty filter whose false-positive rate stays at or under
// rate until it holds capacity items.
func NewBloom(capacity int, rate float64) (*Bloom, error) {
	s, err := newBloomShape(capacity, rate, lineBytes)
	if err != nil {
		return nil, err
	}
	return newBloom(s, make([]line, s.lines)), nil
}

// BloomSize returns the Size that NewBloom's filter would have, or its error,
// without allocating the filter.
func BloomSize(capacity int, rate float64) (int64, error) {
	s, err := newBloomShape(capacity, rate, lineBytes)
	return int64(s.lines) * lineBytes, err
}

func newBloom(s bloomShape, lines []line) *Bloom {
	return &Bloom{bits: LineBloom{lines: lines, probes: s.probes}, linesPerItem: s.linesPerItem, capacity: s.capacity}
}

func (f *Bloom) shape() bloomShape {
	return bloomShape{capacity: f.capacity, lines: len(f.bits.lines), linesPerItem: f.linesPerItem, probes: f.bits.probes}
}

// Add puts an item in the filter and reports whether it was certainly new.
// When adds of one new item race, more than one may report true.
func (f *Bloom) Add(item []byte) bool { return f.AddHash(Hash(item)) }

// AddString is Add for a string.
func (f *Bloom) AddString(item string) bool { return f.AddHash(HashString(item)) }

// AddHash is Add for an item's Hash.
func (f *Bloom) AddHash(hash uint64) (isNew bool) {
	for range f.linesPerItem {
		isNew = f.bits.Add(hash) || isNew
		hash = rehash(hash)
	}
	return isNew
}

// AddUnshared is Add for a goroutine with exclusive access, such as one that is
// building the filter. It avoids atomic writes, which are half the cost of an Add.
func (f *Bloom) AddUnshared(item []byte) bool {
	hash := Hash(item)
	if f.MayContainHash(hash) {
		return false
	}
	f.setUnshared(hash)
	return true
}

func (f *Bloom) setUnshared(hash uint64) {
	for range f.linesPerItem {
		f.bits.lines[reduce(hash, len(f.bits.lines))].set(hash, f.bits.probes)
		hash = rehash(hash)
	}
}

// MayContain reports whether the item may have been added. False is certain.
func (f *Bloom) MayContain(item []byte) bool { return f.MayContainHash(Hash(item)) }

// MayContainString is MayContain for a string.
func (f *Bloom) MayContainString(item string) bool { return f.MayContainHash(HashString(item)) }

// MayContainHash is MayContain for an item's Hash.
func (f *Bloom) MayContainHash(hash uint64) bool {
	if f.linesPerItem == 1 {
		return f.bits.MayContain(hash) // without a loop, no branch waits for the cache miss
	}
	for range f.linesPerItem {
		if !f.bits.MayContain(hash) {
			return false
		}
		hash = rehash(hash)
	}
	return true
}

func (f *Bloom) prefetch(hash uint64) {
	for range f.linesPerItem {
		f.bits.Prefetch(hash)
		hash = rehash(hash)
	}
}

// AddMany adds the items in order and returns how many were certainly new. On
// a large filter it is faster than a loop, because its cache misses overlap.
func (f *Bloom) AddMany(items [][]byte) (added int) {
	var buf [batchItems]uint64
	for len(items) > 0 {
		hashes := hashAndPrefetch(&buf, items, f.prefetch)
		for _, hash := range hashes {
			if f.AddHash(hash) {
				added++
			}
		}
		items = items[len(hashes):]
	}
	return added
}

// MayContainMany appends MayContain's answer for each item to dst. On a large
// filter it is faster than a loop, because its cache misses overlap.
func (f *Bloom) MayContainMany(dst []bool, items [][]byte) []bool {
	return queryMany(dst, items, f.prefetch, f.MayContainHash)
}

// Capacity returns the number of items that the filter was sized for.
func (f *Bloom) Capacity() int { return f.capacity }

// Size returns the bytes of memory that the filter's bits take.
func (f *Bloom) Size() int64 { return int64(len(f.bits.lines)) * lineBytes }

// load copies a line while other goroutines may be adding to it.
func (l *line) load() (words line) {
	for i := range l {
		words[i] = atomic.LoadUint64(&l[i])
	}
	return words
}

// Rate returns the expected false-positive rate for the bits that are set now.
// It reads the whole filter.
func (f *Bloom) Rate() float64 {
	return math.Pow(f.bits.Rate(), float64(f.linesPerItem))
}

// EstimateLen estimates the number of distinct items from the bits that are
// set, reading the whole filter. If all are set it returns math.MaxInt.
func (f *Bloom) EstimateLen() int {
	fill := f.bits.meanOverLines(func(fill float64) float64 { return fill })
	if fill == 0 {
		return 0
	}
	fillPerItem := 1 - math.Pow(1-1.0/lineBits, float64(f.bits.probes))
	items := -math.Log1p(-fill) / fillPerItem * float64(len(f.bits.lines)) / float64(f.linesPerItem)
	if items >= math.MaxInt {
		return math.MaxInt
	}
	return int(math.Round(items))
}

// Compatible reports whether the filters map items to the same bits. Filters
// made with the same capacity and rate do.
func (f *Bloom) Compatible(other *Bloom) bool {
	return other != nil && len(f.bits.lines) == len(other.bits.lines) &&
		f.linesPerItem == other.linesPerItem && f.bits.probes == other.bits.probes
}

// Union adds all of other's items to f, or returns ErrIncompatible.
func (f *Bloom) Union(other *Bloom) error {
	if !f.Compatible(other) {
		return ErrIncompatible
	}
	for i := range f.bits.lines {
		for j, word := range other.bits.lines[i].load() {
			atomic.OrUint64(&f.bits.lines[i][j], word)
		}
	}
	return nil
}

// Equal reports whether the filters are compatible and have the same bits set.
func (f *Bloom) Equal(other *Bloom) bool {
	if !f.Compatible(other) {
		return false
	}
	for i := range f.bits.lines {
		if f.bits.lines[i].load() != other.bits.lines[i].load() {
			return false
		}
	}
	return true
}

// Clone returns an independent copy.
func (f *Bloom) Clone() *Bloom {
	lines := make([]line, len(f.bits.lines))
	for i := range lines {
		lines[i] = f.bits.lines[i].load()
	}
	return newBloom(f.shape(), lines)
}

// WriteTo saves the filter, with a version and a checksum.
func (f *Bloom) WriteTo(w io.Writer) (int64, error) { return save(w, kindBloom, f) }

// ReadFrom replaces f with the filter that WriteTo saved, and reads no further
// than its end. After an error f is unchanged.
func (f *Bloom) ReadFrom(r io.Reader) (int64, error) { return load(r, kindBloom, f, decodeBloom) }

// MarshalBinary returns the bytes that WriteTo writes.
func (f Bloom) MarshalBinary() ([]byte, error) { return marshal(&f) }

// UnmarshalBinary is ReadFrom for data that holds one filter and nothing else.
func (f *Bloom) UnmarshalBinary(data []byte) error { return unmarshal(data, kindBloom, f, decodeBloom) }

func (f *Bloom) encode(e *encoder) {
	f.shape().encode(e)
	for i := range f.bits.lines {
		e.line(&f.bits.lines[i])
	}
}

func decodeBloom(d *decoder) *Bloom {
	s := decodeBloomShape(d, lineBytes)
	return newBloom(s, d.lines(s.lines))
}
