package bench

import (
	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/internal/filterbench"
)

// setKind is something that kvbench filters can measure, with an upper estimate
// of its bits per item: a multiple of a textbook Bloom filter's, plus a constant.
type setKind struct {
	filterbench.Subject
	textbookMultiple float64
	extraBits        float64
}

var setKinds = []setKind{
	{filterbench.OneByOne("bloom", filter.NewBloom, (*filter.Bloom).Add, (*filter.Bloom).MayContain), 1.12, 0},
	{filterbench.OneByOne("bloom-unshared", filter.NewBloom, (*filter.Bloom).AddUnshared, (*filter.Bloom).MayContain), 1.12, 0},
	{filterbench.Batched("bloom-batch", filter.NewBloom, (*filter.Bloom).AddMany, (*filter.Bloom).MayContainMany), 1.12, 0},
	{filterbench.OneByOne("scalable", newScalable, (*filter.Scalable).Add, (*filter.Scalable).MayContain), 1.12, 7},
	{filterbench.OneByOne("counting", filter.NewCounting, (*filter.Counting).Add, (*filter.Counting).MayContain), 4.48, 0},
	{filterbench.OneByOne("cuckoo", filter.NewCuckoo, (*filter.Cuckoo).Add, (*filter.Cuckoo).MayContain), 0.76, 7},
	{filterbench.OneByOne("map", newMapSet, mapSet.add, mapSet.contains), 0, 8 * 80},
}

func (k setKind) estimateBytes(items int64, rate float64) int64 {
	bitsPerItem := k.textbookMultiple*filterbench.TextbookBits(rate) + k.extraBits
	return int64(float64(items) * bitsPerItem / 8)
}

// newScalable starts the filter so small that it ends with four full layers.
func newScalable(items int, rate float64) (*filter.Scalable, error) {
	return filter.NewScalable(items/15+1, rate)
}

// mapSet is the exact set that a filter stands in for.
type mapSet map[string]struct{}

func newMapSet(items int, _ float64) (mapSet, error) { return make(mapSet, items), nil }

func (m mapSet) add(item []byte) bool {
	m[string(item)] = struct{}{}
	return true
}

func (m mapSet) contains(item []byte) bool {
	_, ok := m[string(item)]
	return ok
}
