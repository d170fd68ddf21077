package keyindex

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSearchEqualsBinarySearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	// Long shared pieces make heads tie, and zeros look like padding.
	pieces := []string{"\x00", "\xff", "a", "b", "\x00\x00\x00\x00\x00\x00\x00", "https://example.org/"}
	key := func() (key []byte) {
		for range random.IntN(7) {
			key = append(key, pieces[random.IntN(len(pieces))]...)
		}
		return key
	}
	for _, count := range []int{1, 2, 15, 16, 17, 255, 256, 257, 5000} {
		keys := make([][]byte, count)
		for i := range keys {
			keys[i] = key()
		}
		slices.SortFunc(keys, bytes.Compare)
		x := New(keys)
		for i := range 10_000 {
			probe := key()
			if i < count {
				probe = keys[i]
			}
			if want, _ := slices.BinarySearchFunc(keys, probe, bytes.Compare); x.Search(probe) != want {
				t.Fatalf("%q among %d keys: got %d, want %d", probe, count, x.Search(probe), want)
			}
		}
	}
}
