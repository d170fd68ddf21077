package filter

import (
	"fmt"
	"io"
	"math"
	"slices"
)

// ScalableOptions describe a Scalable filter.
type ScalableOptions struct {
	Capacity  int     // items in the first layer
	Rate      float64 // false-positive rate of all layers together
	Expansion int     // growth factor from one layer to the next, up to 32,768; 0 never grows
}

// Size returns the Size that a new filter would have, or the error in the
// options, without allocating the filter.
func (o ScalableOptions) Size() (int64, error) {
	s, err := o.firstLayer()
	return int64(s.lines) * lineBytes, err
}

func (o ScalableOptions) check() error {
	if _, err := usableRate(o.Capacity, o.Rate); err != nil {
		return err
	}
	return checkRange("expansion", o.Expansion, maxExpansion)
}

func (o ScalableOptions) firstLayer() (bloomShape, error) {
	if err := o.check(); err != nil {
		return bloomShape{}, err
	}
	return o.layer(0, o.Capacity)
}

func (o ScalableOptions) layer(i, capacity int) (bloomShape, error) {
	// An item that the layer already reports is not counted, so by the time it
	// has counted its capacity it represents a few more.
	rate := min(0.5, layerRate(o.Rate, o.Expansion, i))
	items := math.Ceil(float64(capacity) / (1 - rate))
	if items >= math.MaxInt {
		return bloomShape{}, ErrTooLarge
	}
	if i > 0 {
		rate = max(rate, lowestRate(items))
	}
	s, err := newBloomShape(int(items), rate, lineBytes)
	s.capacity = capacity
	return s, err
}

// Scalable is a Bloom filter that grows (Almeida et al., 2007). When its newest
// layer holds its capacity it appends another with a lower rate, so that the
// overall rate stays at or under the requested one. A lookup may visit every layer.
//
// Methods that only read may run concurrently; adding and loading
// need exclusive access. The same adds to equal filters give equal filters.
//
// The zero value is only useful to load a saved filter into. It is empty and has
// no room, so TryAdd refuses, and Add makes it answer "maybe" to everything.
type Scalable struct {
	// BeforeGrow, if set, may refuse a new layer. It is not saved, and loading keeps it.
	BeforeGrow GrowthHook

	options ScalableOptions
	layers  []*Bloom // oldest first
	items   int
	room    int // adds until the newest layer holds its capacity
}

// NewScalable returns an empty filter with room for capacity items, each of
// whose later layers holds twice as many as the one before.
func NewScalable(capacity int, rate float64) (*Scalable, error) {
	return NewScalableWith(ScalableOptions{Capacity: capacity, Rate: rate, Expansion: 2})
}

// NewScalableWith returns an empty filter with those options.
func NewScalableWith(o ScalableOptions) (*Scalable, error) {
	s, err := o.firstLayer()
	if err != nil {
		return nil, err
	}
	return &Scalable{options: o, layers: []*Bloom{newBloom(s, make([]line, s.lines))}, room: s.capacity}, nil
}

// Add puts an item in the filter and reports whether it was certainly new. If
// the filter is full and cannot grow, the item is added anyway and the
// rate rises; TryAdd refuses it instead.
func (f *Scalable) Add(item []byte) bool { return f.AddHash(Hash(item)) }

// AddString is Add for a string.
func (f *Scalable) AddString(item string) bool { return f.AddHash(HashString(item)) }

// AddHash is Add for an item's Hash.
func (f *Scalable) AddHash(hash uint64) bool {
	isNew, err := f.TryAddHash(hash)
	if err == nil {
		return isNew
	}
	if len(f.layers) == 0 {
		f.layers = []*Bloom{{}}
	}
	f.put(hash)
	return true
}

// TryAdd is Add, except that a new item for which no layer can be made is
// refused with ErrFull or BeforeGrow's error, and changes nothing.
func (f *Scalable) TryAdd(item []byte) (bool, error) { return f.TryAddHash(Hash(item)) }

// TryAddHash is TryAdd for an item's Hash.
func (f *Scalable) TryAddHash(hash uint64) (bool, error) {
	if f.MayContainHash(hash) {
		return false, nil
	}
	if f.room == 0 {
		if err := f.grow(); err != nil {
			return false, err
		}
	}
	f.put(hash)
	return true, nil
}

func (f *Scalable) put(hash uint64) {
	f.layers[len(f.layers)-1].setUnshared(hash)
	f.items = min(f.items, math.MaxInt-1) + 1
	f.room = max(0, f.room-1)
}

func (f *Scalable) grow() error {
	if f.options.Expansion == 0 || len(f.layers) == maxLayers {
		return ErrFull
	}
	last := f.layers[len(f.layers)-1].capacity
	if last > (math.MaxInt-f.Capacity())/f.options.Expansion {
		return fmt.Errorf("%w: %w", ErrFull, ErrTooLarge)
	}
	s, err := f.options.layer(len(f.layers), last*f.options.Expansion)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	if err := f.BeforeGrow.call(int64(s.lines) * lineBytes); err != nil {
		return err
	}
	f.layers = append(f.layers, newBloom(s, make([]line, s.lines)))
	f.room = s.capacity
	return nil
}

// MayContain reports whether the item may have been added. False is certain.
func (f *Scalable) MayContain(item []byte) bool { return f.MayContainHash(Hash(item)) }

// MayContainString is MayContain for a string.
func (f *Scalable) MayContainString(item string) bool { return f.MayContainHash(HashString(item)) }

// MayContainHash is MayContain for an item's Hash.
func (f *Scalable) MayContainHash(hash uint64) bool {
	for _, layer := range slices.Backward(f.layers) { // most items are in the newest
		if layer.MayContainHash(hash) {
			return true
		}
	}
	return false
}

// MayContainMany appends MayContain's answer for each item to dst. On a large
// filter it is faster than a loop, because its cache misses overlap.
func (f *Scalable) MayContainMany(dst []bool, items [][]byte) []bool {
	return queryMany(dst, items, func(hash uint64) {
		for _, layer := range f.layers {
			layer.prefetch(hash)
		}
	}, f.MayContainHash)
}

// Options returns the options that the filter was made with.
func (f *Scalable) Options() ScalableOptions { return f.options }

// Len returns the number of adds that reported a new item.
func (f *Scalable) Len() int { return f.items }

// Layers returns the number of layers.
func (f *Scalable) Layers() int { return len(f.layers) }

// Capacity returns the sum of the layers' capacities.
func (f *Scalable) Capacity() (items int) {
	for _, layer := range f.layers {
		items += layer.capacity
	}
	return items
}

// Size returns the bytes of memory that the layers' bits take.
func (f *Scalable) Size() (bytes int64) {
	for _, layer := range f.layers {
		bytes += layer.Size()
	}
	return bytes
}

// Clone returns an independent copy, with the same BeforeGrow.
func (f *Scalable) Clone() *Scalable {
	clone := *f
	clone.layers = nil
	for _, layer := range f.layers {
		clone.layers = append(clone.layers, layer.Clone())
	}
	return &clone
}

// WriteTo saves the filter, with a version and a checksum.
func (f *Scalable) WriteTo(w io.Writer) (int64, error) { return save(w, kindScalable, f) }

// ReadFrom replaces f with the filter that WriteTo saved, and reads no further
// than its end. After an error f is unchanged.
func (f *Scalable) ReadFrom(r io.Reader) (int64, error) { return load(r, kindScalable, f, f.decode) }

// MarshalBinary returns the bytes that WriteTo writes.
func (f Scalable) MarshalBinary() ([]byte, error) { return marshal(&f) }

// UnmarshalBinary is ReadFrom for data that holds one filter and nothing else.
func (f *Scalable) UnmarshalBinary(data []byte) error {
	return unmarshal(data, kindScalable, f, f.decode)
}

func (f *Scalable) encode(e *encoder) {
	e.uint64(math.Float64bits(f.options.Rate))
	e.ints(f.options.Capacity, f.options.Expansion, f.items, f.room, len(f.layers))
	for _, layer := range f.layers {
		layer.encode(e)
	}
}

func (f *Scalable) decode(d *decoder) *Scalable {
	g := &Scalable{BeforeGrow: f.BeforeGrow}
	g.options = ScalableOptions{
		Rate:      math.Float64frombits(d.uint64()),
		Capacity:  d.int("capacity", 1, math.MaxInt),
		Expansion: d.int("expansion", 0, maxExpansion),
	}
	d.require(g.options.check() == nil, "options")
	g.items = d.int("item count", 0, math.MaxInt)
	g.room = d.int("room", 0, math.MaxInt)
	capacity := 0
	for n := d.int("layer count", 1, maxLayers); n > 0 && d.err == nil; n-- {
		layer := decodeBloom(d)
		d.require(layer.capacity <= math.MaxInt-capacity && (n > 1 || g.room <= layer.capacity), "layer capacity")
		g.layers = append(g.layers, layer)
		capacity += layer.capacity
	}
	return g
}
