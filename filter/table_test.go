package filter

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"fmt"
	"math"
	"testing"
)

// sequentialHashes hashes counters, the input most likely to show up a weak mix.
func sequentialHashes(first, count int) []uint64 {
	hashes := make([]uint64, count)
	for i := range hashes {
		hashes[i] = Hash(binary.BigEndian.AppendUint64(nil, uint64(first+i)))
	}
	return hashes
}

type tableFilter interface {
	MayContain(hash uint64) bool
	encoding.BinaryAppender
	encoding.BinaryUnmarshaler
}

var tableFilters = map[string]func(hashes []uint64, bitsPerItem float64) (built, empty tableFilter, rate float64){
	"bloom": func(hashes []uint64, bits float64) (tableFilter, tableFilter, float64) {
		f := BuildLineBloom(hashes, bits)
		return f, &LineBloom{}, f.Rate()
	},
	"ribbon": func(hashes []uint64, bits float64) (tableFilter, tableFilter, float64) {
		f := BuildRibbon(hashes, bits)
		return f, &Ribbon{}, f.Rate()
	},
}

func encoded(t *testing.T, f encoding.BinaryAppender) []byte {
	t.Helper()
	data, err := f.AppendBinary(nil)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestNoFalseNegativeAtAnySmallSize(t *testing.T) {
	for name, build := range tableFilters {
		for n := range 300 {
			hashes := sequentialHashes(1000*n, n)
			hashes = append(hashes, hashes[:n/3]...) // duplicates
			built, loaded, _ := build(hashes, []float64{math.NaN(), 0, 1, 7.3, 10, 64}[n%6])
			if err := loaded.UnmarshalBinary(encoded(t, built)); err != nil {
				t.Fatalf("%s of %d: %v", name, n, err)
			}
			for _, hash := range hashes {
				if !built.MayContain(hash) || !loaded.MayContain(hash) {
					t.Fatalf("%s of %d lost a hash", name, n)
				}
			}
		}
	}
}

func TestRateAndSizeAreAsStated(t *testing.T) {
	absent := sequentialHashes(1<<30, 1_000_000)
	for name, build := range tableFilters {
		for _, n := range []int{3_001, 100_003} {
			for _, bits := range []float64{2, 5.5, 10, 14.3} {
				f, _, want := build(sequentialHashes(0, n), bits)
				passed := 0.0
				for _, hash := range absent {
					if f.MayContain(hash) {
						passed++
					}
				}
				expected := want * float64(len(absent))
				if math.Abs(passed-expected) > 0.1*expected+4*math.Sqrt(expected) {
					t.Errorf("%s of %d at %v bits: %v false positives, expected %.0f", name, n, bits, passed, expected)
				}
				if got := float64(8*len(encoded(t, f))) / float64(n); math.Abs(got-bits) > 0.1 {
					t.Errorf("%s of %d takes %.2f bits per item, not %v", name, n, got, bits)
				}
			}
		}
	}
}

// These keys crowd one stretch of rows, which would pass seven times too many.
func TestRibbonKeepsItsRateWhenAStretchIsCrowded(t *testing.T) {
	hashes := make([]uint64, 289_263)
	for i := range hashes {
		hashes[i] = Hash(fmt.Appendf(nil, "%016d", 2*(3*len(hashes)+i)+1))
	}
	f, passed := BuildRibbon(hashes, 10), 0
	for _, hash := range sequentialHashes(0, 1_000_000) {
		if f.MayContain(hash) {
			passed++
		}
	}
	if passed > 2000 {
		t.Errorf("%d of a million absent items passed", passed)
	}
}

// Saved filters depend on the hash and the layout, so these never change.
func TestSameBytesOnEveryPlatform(t *testing.T) {
	var hashes []uint64
	for n := range 33 {
		hashes = append(hashes, Hash(bytes.Repeat([]byte{0xff - byte(n)}, n)))
	}
	for name, want := range map[string]uint64{"bloom": 0x3262b79ab7dfaf8c, "ribbon": 0xf67aeba0690c4a0} {
		f, _, _ := tableFilters[name](hashes, 10)
		if got := Hash(encoded(t, f)); got != want {
			t.Errorf("%s: the bytes hash to %#x, want %#x", name, got, want)
		}
	}
}

func TestAddSetsTheBitsThatBuildDoes(t *testing.T) {
	hashes := sequentialHashes(0, 1000)
	added := NewLineBloom(len(hashes), 10)
	for _, hash := range hashes {
		added.Add(hash)
	}
	if !bytes.Equal(encoded(t, added), encoded(t, BuildLineBloom(hashes, 10))) {
		t.Error("the filters differ")
	}
}

func TestFirstClearNamesAClearBit(t *testing.T) {
	f := BuildLineBloom(sequentialHashes(0, 1000), 10)
	for _, hash := range sequentialHashes(500, 1000) {
		i, bit := f.FirstClear(hash)
		if (bit < 0) != f.MayContain(hash) || bit >= 0 && f.lines[i][bit/64]>>(bit%64)&1 != 0 {
			t.Fatalf("hash %#x: got bit %d of line %d", hash, bit, i)
		}
	}
}
