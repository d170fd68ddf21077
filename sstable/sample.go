package sstable

import (
	"math/rand/v2"
	"slices"
)

// SampleKeys visits n keys, each of which stands for an equal share of the table's bytes.
// The sample is the same each time, and the key of a large value costs no read.
func (r *Reader) SampleKeys(n int, visit func(key []byte)) error {
	var it Iterator
	it.Reset(r, nil)
	defer it.Close()
	// Evenly spaced keys could all fall in step with a pattern in the data.
	random := rand.New(rand.NewPCG(uint64(r.Fingerprint), 0))
	for i := 0; i < n && it.err == nil; i++ {
		offsets := it.index.offsets
		offset := int64((float64(i) + random.Float64()) / float64(n) * float64(offsets[len(offsets)-1]-1))
		end, _ := slices.BinarySearch(offsets, offset+1)
		if it.loadBlock(end-1, 0, false) {
			it.at = random.IntN(it.count) - 1
			if e := it.Next(); e != nil {
				visit(e.Key)
			}
		}
	}
	return it.err
}
