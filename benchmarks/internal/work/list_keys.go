package work

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
)

// listChunkKeys is small enough that a round ends on time even if every value is read.
const listChunkKeys = 1000

// listKeys passes over the keys of the whole store again and again, and asks for no value.
func listKeys(s *session) error {
	lister, ok := s.store.(engine.KeyLister)
	if !ok {
		return fmt.Errorf("%s cannot list keys", s.Engine)
	}
	expected := s.Dataset.Sorted().Cursor(0)
	first := 0
	return s.timeAndReport(engine.ReadOptions{}, []step{func() (int, error) {
		var wrong error
		got := 0
		from := s.Dataset.AppendKey(nil, dataset.Rank(first))
		err := lister.ListKeys(from, listChunkKeys, func(key []byte) {
			got++
			want, _ := expected.Next()
			if wrong == nil && !bytes.Equal(key, want) {
				wrong = fmt.Errorf("listed the key %q, want %q", key, want)
			}
		})
		if want := min(listChunkKeys, s.Dataset.Keys-first); wrong == nil && got != want {
			wrong = fmt.Errorf("listed %d keys from %q, want %d", got, from, want)
		}
		first = (first + got) % s.Dataset.Keys
		return got, cmp.Or(err, wrong)
	}}, 0)
}
