package filterblock

import (
	"fmt"

	"github.com/siftkv/siftkv/filter"
)

// Known reports whether this version of Sift can decode filters of this kind.
func (k Kind) Known() bool { return k == KindBloom || k == KindRibbon }

// Build returns the block for a filter over the hashes, and its expected
// false-positive rate.
func Build(kind Kind, hashes []uint64, bitsPerKey float64) (block []byte, rate float64, err error) {
	block = make([]byte, 0, int(float64(len(hashes))*bitsPerKey/8)+128)
	switch kind {
	case KindBloom:
		f := filter.BuildLineBloom(hashes, bitsPerKey)
		block, err = f.AppendBinary(block)
		return block, f.Rate(len(hashes)), err
	case KindRibbon:
		f := filter.BuildRibbon(hashes, bitsPerKey)
		block, err = f.AppendBinary(block)
		return block, f.Rate(), err
	default:
		return nil, 0, fmt.Errorf("no filter of kind %q", kind)
	}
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

// Why names the part of the filter that rules out a hash which it does not admit.
func (f *Filter) Why(hash uint64) string {
	if f.ribbon != nil {
		row, column := f.ribbon.FirstOdd(hash)
		return fmt.Sprintf("column %d is odd from row %d", column, row)
	}
	line, bit := f.bloom.FirstClear(hash)
	return fmt.Sprintf("bit %d of line %d is 0", bit, line)
}
