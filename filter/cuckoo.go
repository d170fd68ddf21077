package filter

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/bits"
	"slices"
)

const (
	maxBucketSize = 255
	maxKicks      = 1<<16 - 1
)

// CuckooOptions describe a Cuckoo filter. Only Capacity and Rate are required.
type CuckooOptions struct {
	Capacity int     // items in the first layer, at least
	Rate     float64 // false-positive rate of all layers together

	// Expansion is the factor by which each layer is larger than the one before,
	// up to 32,768. It is rounded up to a power of two. With 0, the filter never grows.
	Expansion  int
	MaxLayers  int // up to 65,536, which is the default
	BucketSize int // slots in a bucket, up to 255; default 4
	MaxKicks   int // items that one add may move, up to 65,535; default 500
}

// Size returns the Size that a new filter would have, or the error in the
// options, without allocating the filter.
func (o CuckooOptions) Size() (int64, error) {
	s, err := o.withDefaults().firstLayer()
	if err != nil {
		return 0, err
	}
	return s.bytes(), nil
}

func (o CuckooOptions) withDefaults() CuckooOptions {
	o.MaxLayers = cmp.Or(o.MaxLayers, maxLayers)
	o.BucketSize = cmp.Or(o.BucketSize, 4)
	o.MaxKicks = cmp.Or(o.MaxKicks, 500)
	if o.Expansion > 0 && o.Expansion < maxExpansion {
		o.Expansion = 1 << bits.Len(uint(o.Expansion-1))
	}
	return o
}

func (o CuckooOptions) check() error {
	_, err := usableRate(o.Capacity, o.Rate)
	return errors.Join(err,
		checkRange("expansion", o.Expansion, maxExpansion), checkRange("layer limit", o.MaxLayers, maxLayers),
		checkRange("bucket size", o.BucketSize, maxBucketSize), checkRange("kick limit", o.MaxKicks, maxKicks))
}

// Cuckoo is a cuckoo filter (Fan et al., 2014): it keeps a short fingerprint of
// each item in one of two buckets, and so can delete and count. It accepts
// exactly Capacity items, whether they are distinct or repeated. After that it
// adds a layer if it has an Expansion, and otherwise refuses.
//
// Methods that only read may run concurrently; adding, deleting and loading
// need exclusive access. The same adds and deletes on equal filters
// give equal filters.
//
// The zero value is only useful to load a saved filter into. It is empty, and
// refuses adds with ErrFull.
type Cuckoo struct {
	// BeforeGrow, if set, may refuse a new layer, or the few bytes for an item
	// that finds no slot. It is not saved, and loading keeps it.
	BeforeGrow GrowthHook

	options CuckooOptions
	layers  []cuckooLayer // oldest first
	deletes int64
}

// NewCuckoo returns an empty filter of fixed size, for at least capacity items.
func NewCuckoo(capacity int, rate float64) (*Cuckoo, error) {
	return NewCuckooWith(CuckooOptions{Capacity: capacity, Rate: rate})
}

// NewCuckooWith returns an empty filter with those options.
func NewCuckooWith(o CuckooOptions) (*Cuckoo, error) {
	o = o.withDefaults()
	s, err := o.firstLayer()
	if err != nil {
		return nil, err
	}
	return &Cuckoo{options: o, layers: []cuckooLayer{newCuckooLayer(s, make([]byte, s.bytes()))}}, nil
}

// Add puts another copy of an item in the filter. It may refuse, with ErrFull or
// BeforeGrow's error, and then changes nothing.
func (f *Cuckoo) Add(item []byte) error { return f.AddHash(Hash(item)) }

// AddString is Add for a string.
func (f *Cuckoo) AddString(item string) error { return f.AddHash(HashString(item)) }

// AddHash is Add for an item's Hash.
func (f *Cuckoo) AddHash(hash uint64) error {
	for i := len(f.layers) - 1; i >= 0; i-- {
		if l := &f.layers[i]; l.items < l.capacity {
			return l.add(hash, f.options.MaxKicks, f.BeforeGrow)
		}
	}
	if err := f.grow(); err != nil {
		return err
	}
	return f.AddHash(hash)
}

func (f *Cuckoo) grow() error {
	if f.options.Expansion == 0 || len(f.layers) >= f.options.MaxLayers {
		return ErrFull
	}
	s := f.layers[len(f.layers)-1].cuckooShape
	s.doublings += bits.TrailingZeros(uint(f.options.Expansion))
	lowest := lowestRate(float64(s.capacity) * float64(f.options.Expansion))
	s, err := s.fitted(max(lowest, layerRate(f.options.Rate, f.options.Expansion, len(f.layers))))
	if err == nil && s.capacity > math.MaxInt-f.Capacity() {
		err = ErrTooLarge
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	if err := f.BeforeGrow.call(s.bytes()); err != nil {
		return err
	}
	f.layers = append(f.layers, newCuckooLayer(s, make([]byte, s.bytes())))
	return nil
}

// Delete removes one copy of an item, and reports whether the filter seemed to
// hold it. Delete only what was added: the filter cannot tell a false positive
// from an item, and would remove the fingerprint of another.
func (f *Cuckoo) Delete(item []byte) bool { return f.DeleteHash(Hash(item)) }

// DeleteString is Delete for a string.
func (f *Cuckoo) DeleteString(item string) bool { return f.DeleteHash(HashString(item)) }

// DeleteHash is Delete for an item's Hash.
func (f *Cuckoo) DeleteHash(hash uint64) bool {
	// The newest match may belong to another item. That is safe: two items that
	// collide in one layer collide in all older ones, so this item's own copy,
	// which stays behind, then matches the other item.
	for i := len(f.layers) - 1; i >= 0; i-- {
		if f.layers[i].delete(hash) {
			f.deletes = min(f.deletes, math.MaxInt64-1) + 1
			return true
		}
	}
	return false
}

// MayContain reports whether the filter may hold the item. False is certain.
func (f *Cuckoo) MayContain(item []byte) bool { return f.MayContainHash(Hash(item)) }

// MayContainString is MayContain for a string.
func (f *Cuckoo) MayContainString(item string) bool { return f.MayContainHash(HashString(item)) }

// MayContainHash is MayContain for an item's Hash.
func (f *Cuckoo) MayContainHash(hash uint64) bool {
	if len(f.layers) == 1 {
		return f.layers[0].mayContain(hash)
	}
	return f.CountHash(hash) > 0
}

// MayContainMany appends MayContain's answer for each item to dst. On a large
// filter it is faster than a loop, because its cache misses overlap.
func (f *Cuckoo) MayContainMany(dst []bool, items [][]byte) []bool {
	return queryMany(dst, items, func(hash uint64) {
		for i := range f.layers {
			f.layers[i].prefetch(hash)
		}
	}, f.MayContainHash)
}

// Count returns how many copies of an item the filter seems to hold. False
// positives can make that too many, but never too few.
func (f *Cuckoo) Count(item []byte) int { return f.CountHash(Hash(item)) }

// CountString is Count for a string.
func (f *Cuckoo) CountString(item string) int { return f.CountHash(HashString(item)) }

// CountHash is Count for an item's Hash.
func (f *Cuckoo) CountHash(hash uint64) (copies int) {
	for i := range f.layers {
		copies += f.layers[i].count(hash)
	}
	return copies
}

// Options returns the filter's options, with defaults and rounding applied.
func (f *Cuckoo) Options() CuckooOptions { return f.options }

// Layers returns the number of layers.
func (f *Cuckoo) Layers() int { return len(f.layers) }

// Buckets returns the number of buckets in the first layer.
func (f *Cuckoo) Buckets() int {
	if len(f.layers) == 0 {
		return 0
	}
	return f.layers[0].firstBuckets
}

// Deletes returns the number of deletes that have reported true.
func (f *Cuckoo) Deletes() int64 { return f.deletes }

// Len returns the number of items held, counting every copy.
func (f *Cuckoo) Len() (items int) {
	for i := range f.layers {
		items += f.layers[i].items
	}
	return items
}

// Capacity returns the number of items that the current layers accept.
func (f *Cuckoo) Capacity() (items int) {
	for i := range f.layers {
		items += f.layers[i].capacity
	}
	return items
}

// Size returns the bytes of memory that the layers take. A delete may lower it.
func (f *Cuckoo) Size() (bytes int64) {
	for i := range f.layers {
		bytes += f.layers[i].bytes() + int64(len(f.layers[i].overflow))*overflowEntryBytes
	}
	return bytes
}

// Clone returns an independent copy, with the same BeforeGrow.
func (f *Cuckoo) Clone() *Cuckoo {
	clone := *f
	clone.layers = slices.Clone(f.layers)
	for i := range clone.layers {
		l := &clone.layers[i]
		l.slots = slices.Clone(l.slots)
		l.overflow = maps.Clone(l.overflow)
	}
	return &clone
}

// WriteTo saves the filter, with a version and a checksum.
func (f *Cuckoo) WriteTo(w io.Writer) (int64, error) { return save(w, kindCuckoo, f) }

// ReadFrom replaces f with the filter that WriteTo saved, and reads no further
// than its end. After an error f is unchanged.
func (f *Cuckoo) ReadFrom(r io.Reader) (int64, error) { return load(r, kindCuckoo, f, f.decode) }

// MarshalBinary returns the bytes that WriteTo writes.
func (f Cuckoo) MarshalBinary() ([]byte, error) { return marshal(&f) }

// UnmarshalBinary is ReadFrom for data that holds one filter and nothing else.
func (f *Cuckoo) UnmarshalBinary(data []byte) error { return unmarshal(data, kindCuckoo, f, f.decode) }
