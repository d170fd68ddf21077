package memtable

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filter"
)

func TestEveryVersionIsFoundAndSorted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{"\x00", "\xff", "a", "b", "c", "1234567", "https://example.org/"}
	m := New(100 << 10) // it will outgrow this
	var want []entry.Entry
	// Uneven stretches between iterators leave sorted runs of many sizes.
	for _, adds := range []int{1, 1, 30, 20_000, 1, 2, 700, 1, 40, 3000} {
		for range adds {
			e := entry.Entry{Seq: uint64(len(want) + 1), Kind: entry.Put, Value: fmt.Append(nil, len(want))}
			for range random.IntN(6) {
				e.Key = append(e.Key, pieces[random.IntN(len(pieces))]...)
			}
			m.Add(&e)
			want = append(want, e)
		}
		slices.SortFunc(want, func(a, b entry.Entry) int { return cmp.Or(bytes.Compare(a.Key, b.Key), cmp.Compare(b.Seq, a.Seq)) })
		it := &entry.Merger{Sources: m.AppendIterators(nil)}
		got := it.SeekGE(nil)
		for i, e := range want {
			if got == nil || got.Seq != e.Seq || !bytes.Equal(got.Key, e.Key) {
				t.Fatalf("entry %d of %d is %+v, want %+v", i, len(want), got, e)
			}
			got = it.Next()
		}
		if got != nil {
			t.Fatalf("extra entry %+v", got)
		}
	}
	for _, e := range want {
		var got entry.Entry
		if visibility := m.Get(e.Key, &entry.ReadPoint{Seq: e.Seq}, &got); visibility != entry.Live || !bytes.Equal(got.Value, e.Value) || !m.MayContain(filter.Hash(e.Key)) {
			t.Fatalf("Get(%q, %d) = %q, %v", e.Key, e.Seq, got.Value, visibility)
		}
		if visibility := m.Get(e.Key, &entry.ReadPoint{}, &got); visibility != entry.TooNew {
			t.Fatalf("%q is there before it was written", e.Key)
		}
	}
}

// Keys that differ in only a few places are sorted by those, and a seek may differ anywhere.
func TestSeeksAmongKeysOfOnePattern(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		letter := func() byte { return "\x00\x01\xfe\xff"[random.IntN(4)] }
		model, places := make([]byte, 1+random.IntN(24)), make([]int, 1+random.IntN(10))
		for i := range model {
			model[i] = letter()
		}
		for i := range places {
			places[i] = random.IntN(len(model))
		}
		newKey := func(straysPer100 int) []byte {
			key := append(bytes.Clone(model), letter(), letter())
			for _, at := range places {
				key[at] = letter()
			}
			length := len(model)
			if random.IntN(100) < straysPer100 {
				key[random.IntN(len(key))] = letter()
				length = random.IntN(len(key) + 1)
			}
			return key[:length]
		}

		m := New(1 << 20)
		var want []string
		for range 40 {
			for range random.IntN(10) {
				key := newKey(1)
				want = append(want, string(key))
				m.Add(&entry.Entry{Key: key, Seq: uint64(len(want)), Kind: entry.Put})
			}
			slices.Sort(want)
			it := &entry.Merger{Sources: m.AppendIterators(nil)}
			for range 20 {
				key := newKey(80)
				i, _ := slices.BinarySearch(want, string(key))
				if got := it.SeekGE(key); (got == nil) != (i == len(want)) || got != nil && string(got.Key) != want[i] {
					t.Fatalf("seed %d: SeekGE(%q) gave %+v, want key %d of %q", seed, key, got, i, want)
				}
				if got := it.SeekLT(key); (got == nil) != (i == 0) || got != nil && string(got.Key) != want[i-1] {
					t.Fatalf("seed %d: SeekLT(%q) gave %+v, want key %d of %q", seed, key, got, i-1, want)
				}
			}
		}
	}
}
