//go:build !released

package work

import (
	"math"
	"sync/atomic"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
)

// transacts is a work in which each transaction reads some keys, and gives each
// the next version of its value. A lost update leaves a key short of versions.
type transacts struct {
	threads, keys int
	hot           bool // every transaction takes the same key
}

func (t transacts) run(s *session) error {
	set := s.Dataset
	commits := make([]atomic.Uint32, set.Keys)
	steps := make([]step, t.threads)
	for i := range steps {
		keys := set.Spread(1).Cursor(0)
		if !t.hot {
			keys = s.cursor(uniform, i, t.threads)
		}
		steps[i] = t.newStep(set, s.store.(engine.Transactor), keys, commits)
	}
	limit := 0
	if t.threads == 1 {
		// Equal amounts, or a slow engine would be done before its first flush.
		limit = s.opsPerRound(set.Keys / 2 / t.keys)
	}
	r, err := s.measure(engine.ReadOptions{}, steps, limit)
	if err != nil {
		return err
	}
	m := newModel(set)
	for i := range commits {
		m.versions[dataset.Rank(i)] += uint8(commits[i].Load() % math.MaxUint8)
	}
	if err := m.checkAll(s.store); err != nil {
		return err
	}
	return s.report(engine.ReadOptions{}, r)
}

func (t transacts) newStep(set dataset.Set, store engine.Transactor, cursor *dataset.Cursor, commits []atomic.Uint32) step {
	keys, ranks, values := make([][]byte, t.keys), make([]int, t.keys), make([][]byte, t.keys)
	for i := range values {
		values[i] = make([]byte, set.ValueSize)
	}
	change := func(tx engine.Tx) error {
		for i, key := range keys {
			old, err := tx.Find(key)
			if err != nil {
				return err
			}
			version, err := set.Version(ranks[i], key, old)
			if err != nil {
				return err
			}
			set.FillValue(values[i], dataset.Versioned(ranks[i], nextVersion(version)), key)
			if err := tx.Put(key, values[i]); err != nil {
				return err
			}
		}
		return nil
	}
	return func() (int, error) {
		for i := range keys {
			keys[i], ranks[i] = cursor.Next()
		}
		err := store.Transact(change)
		for _, rank := range ranks {
			commits[rank/2].Add(1)
		}
		return 1, err
	}
}
