package filter

import (
	"io"
	"iter"
	"slices"
)

const (
	counterLineBytes = lineBits / 2
	maxCount         = 15
)

// Counting is a Bloom filter with a 4-bit counter in place of each bit, so that
// items can be deleted. A counter that reaches 15 is saturated and stays
// there. That can cause a false positive, but never a false negative.
//
// Methods that only read may run concurrently; adding, deleting and loading
// need exclusive access.
//
// The zero value is only useful to load a saved filter into. It has no counters, so
// it answers "maybe" to everything.
type Counting struct {
	shape    bloomShape
	counters []byte // two per byte, the low half first
}

// NewCounting returns an empty filter whose false-positive rate stays at or
// under rate while it holds at most capacity items. It takes four times the
// memory of a Bloom.
func NewCounting(capacity int, rate float64) (*Counting, error) {
	s, err := newBloomShape(capacity, rate, counterLineBytes)
	if err != nil {
		return nil, err
	}
	return &Counting{shape: s, counters: make([]byte, s.lines*counterLineBytes)}, nil
}

// countersOf yields the byte and the shift of each of a hash's counters. They
// are at the positions where a Bloom of the same shape has the hash's bits.
func (f *Counting) countersOf(hash uint64) iter.Seq2[*byte, uint64] {
	return func(yield func(*byte, uint64) bool) {
		for range f.shape.linesPerItem {
			counters := (*[counterLineBytes]byte)(f.counters[reduce(hash, f.shape.lines)*counterLineBytes:])
			state := hash
			var position uint64
			for range f.shape.probes {
				state, position = nextBit(state)
				if !yield(&counters[position/2], position%2*4) {
					return
				}
			}
			hash = rehash(hash)
		}
	}
}

// Add puts another copy of an item in the filter, and reports whether it was
// certainly the first. Each copy needs a Delete of its own.
func (f *Counting) Add(item []byte) bool { return f.AddHash(Hash(item)) }

// AddString is Add for a string.
func (f *Counting) AddString(item string) bool { return f.AddHash(HashString(item)) }

// AddHash is Add for an item's Hash.
func (f *Counting) AddHash(hash uint64) bool {
	least := byte(maxCount)
	for pair, shift := range f.countersOf(hash) {
		count := *pair >> shift & maxCount
		if count < maxCount {
			*pair += 1 << shift
		}
		least = min(least, count)
	}
	return least == 0
}

// Delete removes one copy of an item, and reports whether the filter seemed to
// hold it. Delete only what was added: the filter cannot tell a false positive
// from an item, and would lower counters that other items depend on.
func (f *Counting) Delete(item []byte) bool { return f.DeleteHash(Hash(item)) }

// DeleteString is Delete for a string.
func (f *Counting) DeleteString(item string) bool { return f.DeleteHash(HashString(item)) }

// DeleteHash is Delete for an item's Hash.
func (f *Counting) DeleteHash(hash uint64) bool {
	if !f.MayContainHash(hash) {
		return false
	}
	for pair, shift := range f.countersOf(hash) {
		// A false positive that picks one counter twice may find it at zero.
		if count := *pair >> shift & maxCount; count > 0 && count < maxCount {
			*pair -= 1 << shift
		}
	}
	return true
}

// MayContain reports whether the filter may hold the item. False is certain.
func (f *Counting) MayContain(item []byte) bool { return f.MayContainHash(Hash(item)) }

// MayContainString is MayContain for a string.
func (f *Counting) MayContainString(item string) bool { return f.MayContainHash(HashString(item)) }

// MayContainHash is MayContain for an item's Hash.
func (f *Counting) MayContainHash(hash uint64) bool {
	for pair, shift := range f.countersOf(hash) {
		if *pair>>shift&maxCount == 0 {
			return false
		}
	}
	return true
}

// Capacity returns the number of items that the filter was sized for.
func (f *Counting) Capacity() int { return f.shape.capacity }

// Size returns the bytes of memory that the counters take.
func (f *Counting) Size() int64 { return int64(len(f.counters)) }

// Clone returns an independent copy.
func (f *Counting) Clone() *Counting {
	return &Counting{shape: f.shape, counters: slices.Clone(f.counters)}
}

// WriteTo saves the filter, with a version and a checksum.
func (f *Counting) WriteTo(w io.Writer) (int64, error) { return save(w, kindCounting, f) }

// ReadFrom replaces f with the filter that WriteTo saved, and reads no further
// than its end. After an error f is unchanged.
func (f *Counting) ReadFrom(r io.Reader) (int64, error) {
	return load(r, kindCounting, f, decodeCounting)
}

// MarshalBinary returns the bytes that WriteTo writes.
func (f Counting) MarshalBinary() ([]byte, error) { return marshal(&f) }

// UnmarshalBinary is ReadFrom for data that holds one filter and nothing else.
func (f *Counting) UnmarshalBinary(data []byte) error {
	return unmarshal(data, kindCounting, f, decodeCounting)
}

func (f *Counting) encode(e *encoder) {
	f.shape.encode(e)
	e.bytes(f.counters)
}

func decodeCounting(d *decoder) *Counting {
	s := decodeBloomShape(d, counterLineBytes)
	return &Counting{shape: s, counters: d.bytes(s.lines * counterLineBytes)}
}
