package filterblock

import (
	"fmt"
	"testing"

	"github.com/siftkv/siftkv/filter"
)

func TestRibbonPolicyIsNeverWorseThanBloom(t *testing.T) {
	var hashes []uint64
	for n := range 1500 {
		hashes = append(hashes, filter.Hash(fmt.Append(nil, n)))
		for _, bits := range []float64{10, 21} {
			_, bloom := Bloom(10).Build(hashes, bits)
			if _, ribbon := Ribbon(10).Build(hashes, bits); ribbon.Rate > 1.1*bloom.Rate {
				t.Fatalf("%d keys at %v bits: %+v against %+v", len(hashes), bits, ribbon, bloom)
			}
		}
	}
}
