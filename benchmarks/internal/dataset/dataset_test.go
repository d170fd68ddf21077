package dataset

import (
	"bytes"
	"testing"

	"github.com/golang/snappy"
)

func TestKeysSortByRank(t *testing.T) {
	for _, shape := range Shapes {
		set := Set{Shape: shape, Keys: 150_000} // enough to carry into every field of a URL
		var previous []byte
		for rank := range 2*set.Keys + 1 {
			key := set.AppendKey(nil, rank)
			if bytes.Compare(previous, key) >= 0 {
				t.Fatalf("%s: rank %d is %q, after %q", shape, rank, key, previous)
			}
			previous = key
		}
	}
}

func TestCheckNoticesEveryWrongByte(t *testing.T) {
	for _, size := range []int{minValueSize, 31, 100, 4096} {
		set := Set{Shape: URL, Keys: minKeys, ValueSize: size}
		key, value := set.AppendKey(nil, 7), make([]byte, size)
		set.FillValue(value, 7, key)
		if err := set.Check(7, key, value); err != nil {
			t.Fatal(err)
		}
		if set.Check(9, key, value) == nil || set.Check(7, key, nil) == nil {
			t.Errorf("size %d: a wrong rank or a missing value passed", size)
		}
		for _, part := range [][]byte{key, value} {
			for i := range part {
				part[i] ^= 1
				if set.Check(7, key, value) == nil {
					t.Errorf("size %d: a change to byte %d of %d passed", size, i, len(part))
				}
				part[i] ^= 1
			}
		}
	}
}

func TestValuesCompressByHalf(t *testing.T) {
	for _, size := range []int{100, 4096} {
		set := Set{Shape: Counter, Keys: minKeys, ValueSize: size}
		block := make([]byte, 40*size)
		for i := range 40 {
			set.FillValue(block[i*size:][:size], Rank(i), set.AppendKey(nil, Rank(i)))
		}
		if ratio := float64(len(block)) / float64(len(snappy.Encode(nil, block))); ratio < 1.6 || ratio > 2.2 {
			t.Errorf("size %d: compresses %.2f:1", size, ratio)
		}
	}
}

func TestScatterIsAPermutation(t *testing.T) {
	for _, keys := range []int{10, 1024, 1025, 3000} {
		set := Set{Keys: keys}
		seen := make([]bool, keys)
		descents := 0
		for i := range keys {
			j := set.Scatter(i)
			if seen[j] {
				t.Fatalf("%d keys: %d comes twice", keys, j)
			}
			seen[j] = true
			if i > 0 && j < set.Scatter(i-1) {
				descents++
			}
		}
		if keys > 1000 && (descents < keys*4/10 || descents > keys*6/10) {
			t.Errorf("%d keys: %d descents, which is unlike a shuffle", keys, descents)
		}
	}
}
