package filterblock

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/siftkv/siftkv/filter"
)

func TestBitsAndProbesExplainEveryAnswer(t *testing.T) {
	hashes := make([]uint64, 2000)
	for i := range hashes {
		hashes[i] = filter.HashString(strconv.Itoa(i))
	}
	block, info := Bloom(4).Build(hashes[:512], 4)
	f, err := Decode(info.Kind, block)
	if err != nil {
		t.Fatal(err)
	}
	bits := f.Bits()
	if len(bits) != 4*LineBits {
		t.Fatalf("%d bits, want four lines", len(bits))
	}
	for _, hash := range hashes {
		var reasons []string
		for _, place := range f.Probes(hash) {
			if !bits[place] {
				reasons = append(reasons, fmt.Sprintf("bit %d of line %d is 0", place%LineBits, place/LineBits))
			}
		}
		if f.MayContain(hash) != (reasons == nil) || reasons != nil && !slices.Contains(reasons, f.Why(hash)) {
			t.Fatalf("hash %x: MayContain is %v, but the bits say %q", hash, f.MayContain(hash), reasons)
		}
	}

	block, info = Ribbon(4).Build(hashes, 4)
	f, err = Decode(info.Kind, block)
	if err != nil || f.Bits() != nil || f.Probes(hashes[0]) != nil {
		t.Errorf("a Ribbon filter has Bloom bits, or did not decode: %v", err)
	}
}
