package filterblock

import (
	"fmt"

	"github.com/siftkv/siftkv/filter"
)

// Known reports whether this version of Sift can decode filters of this kind.
func (k Kind) Known() bool { return k == KindBloom || k == KindRibbon }

// A Ribbon filter grows by 128 rows at a time, so with fewer keys than this it
// wastes so many that Bloom does better on the same bits.
const minRibbonKeys = 512

// Info describes a filter block. It is zero if there is none.
type Info struct {
	Kind  Kind    `json:"kind"`
	Bytes int64   `json:"bytes"`
	Rate  float64 `json:"rate"` // of false positives, expected
}

// Build returns the block for a filter over the hashes.
func (p Policy) Build(hashes []uint64, bitsPerKey float64) ([]byte, Info) {
	block := make([]byte, 0, int(float64(len(hashes))*bitsPerKey/8)+128)
	if p.kind == KindRibbon && len(hashes) >= minRibbonKeys {
		f := filter.BuildRibbon(hashes, bitsPerKey)
		block, _ = f.AppendBinary(block) // which cannot fail
		return block, Info{KindRibbon, int64(len(block)), f.Rate()}
	}
	f := filter.BuildLineBloom(hashes, bitsPerKey)
	block, _ = f.AppendBinary(block)
	return block, Info{KindBloom, int64(len(block)), f.Rate()}
}

// Filter is a decoded filter block. It is immutable.
type Filter struct {
	bloom  filter.LineBloom
	ribbon *filter.Ribbon // if set, bloom is unused
}

// Decode reads a block from Build. It keeps no reference to the block.
func Decode(kind Kind, block []byte) (*Filter, error) {
	f := &Filter{}
	switch kind {
	case KindBloom:
		return f, f.bloom.UnmarshalBinary(block)
	case KindRibbon:
		f.ribbon = &filter.Ribbon{}
		return f, f.ribbon.UnmarshalBinary(block)
	default:
		return nil, fmt.Errorf("no filter of kind %q", kind)
	}
}

// MayContain reports whether the table may hold a key with this hash.
func (f *Filter) MayContain(hash uint64) bool {
	if f.ribbon != nil {
		return f.ribbon.MayContain(hash)
	}
	return f.bloom.MayContain(hash)
}

// Prefetch starts fetching from main memory what MayContain will read.
func (f *Filter) Prefetch(hash uint64) {
	if f.ribbon != nil {
		f.ribbon.Prefetch(hash)
	} else {
		f.bloom.Prefetch(hash)
	}
}

// Why names the part of the filter that rules out a hash which it does not admit.
func (f *Filter) Why(hash uint64) string {
	if f.ribbon != nil {
		row, column := f.ribbon.FirstOdd(hash)
		return fmt.Sprintf("column %d is odd from row %d", column, row)
	}
	line, bit := f.bloom.FirstClear(hash)
	return fmt.Sprintf("bit %d of line %d is 0", bit, line)
}
