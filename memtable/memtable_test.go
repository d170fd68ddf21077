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
