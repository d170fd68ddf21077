package filter

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"slices"
)

func (f *Cuckoo) encode(e *encoder) {
	o := f.options
	e.uint64(math.Float64bits(o.Rate))
	e.ints(o.Capacity, o.Expansion, o.MaxLayers, o.BucketSize, o.MaxKicks)
	e.uint64(uint64(f.deletes))
	e.ints(f.Buckets(), len(f.layers))
	for i := range f.layers {
		l := &f.layers[i]
		e.ints(l.doublings, l.bits, l.capacity)
		e.bytes(l.slots)
		e.ints(len(l.overflow))
		for _, key := range slices.SortedFunc(maps.Keys(l.overflow), overflowKey.compare) {
			e.uint64(key.bucket)
			e.uint64(key.fingerprint)
			e.ints(l.overflow[key])
		}
	}
}

func (k overflowKey) compare(other overflowKey) int {
	return cmp.Or(cmp.Compare(k.bucket, other.bucket), cmp.Compare(k.fingerprint, other.fingerprint))
}

func (f *Cuckoo) decode(d *decoder) *Cuckoo {
	o := CuckooOptions{
		Rate:       math.Float64frombits(d.uint64()),
		Capacity:   d.int("capacity", 1, math.MaxInt),
		Expansion:  d.int("expansion", 0, maxExpansion),
		MaxLayers:  d.int("layer limit", 1, maxLayers),
		BucketSize: d.int("bucket size", 1, maxBucketSize),
		MaxKicks:   d.int("kick limit", 1, maxKicks),
	}
	g := &Cuckoo{BeforeGrow: f.BeforeGrow, options: o, deletes: int64(d.uint64())}
	d.require(o.check() == nil && o == o.withDefaults() && g.deletes >= 0, "options")

	s := cuckooShape{bucketSize: o.BucketSize, firstBuckets: d.int("bucket count", 2, maxBytes), bits: minFingerprintBits}
	capacity := 0
	for i := range d.int("layer count", 1, o.MaxLayers) {
		// No layer has fewer buckets or shorter fingerprints than the one before.
		s.doublings = d.int("doubling count", s.doublings, min(i*63, 63))
		s.bits = d.int("fingerprint length", s.bits, maxFingerprintBits)
		s.firstBits = cmp.Or(s.firstBits, s.bits)
		s.capacity = d.int("layer capacity", 1, math.MaxInt-capacity)
		d.require(s.firstBuckets%2 == 0 && s.fitsMemory() && uint64(s.capacity) <= s.slotCount(), "layer size")
		if d.err != nil {
			break
		}
		g.layers = append(g.layers, decodeCuckooLayer(d, s))
		capacity += s.capacity
	}
	return g
}

func decodeCuckooLayer(d *decoder, s cuckooShape) cuckooLayer {
	l := newCuckooLayer(s, d.bytes(int(s.bytes())))
	if d.err != nil {
		return l
	}
	l.items = int(s.slotCount())
	for group, end := uint64(0), s.buckets()*l.bucketBits; group < end; group += l.groupBits {
		l.items -= bits.OnesCount64(l.matches(group, 0))
	}
	d.require(l.items <= l.capacity, "item count")

	l.overflow = map[overflowKey]int{}
	var last overflowKey
	for n := d.int("overflow count", 0, l.capacity); n > 0 && d.err == nil; n-- {
		key := overflowKey{d.uint64(), d.uint64()}
		d.require(key.compare(last) > 0, "overflow order")
		copies := d.int("copy count", 1, l.capacity-l.items)
		l.overflow[key] = copies
		l.items += copies
		last = key
	}
	return l
}
