package work

import (
	"fmt"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
)

const getManySize = 64

// lookups is a work that reads single keys.
type lookups struct {
	call     func(dataset.Set, engine.Reader, *dataset.Cursor) step
	keys     keyChoice
	threads  int
	snapshot bool
}

func (l lookups) run(s *session) error {
	// The ways share cursors, so that the second does not find the first's keys cached.
	cursors := make([]*dataset.Cursor, l.threads)
	for i := range cursors {
		cursors[i] = s.cursor(l.keys, i, l.threads)
	}
	for _, o := range s.ways() {
		o.Snapshot = l.snapshot
		if err := l.runWith(s, o, cursors); err != nil {
			return err
		}
	}
	return nil
}

func (l lookups) runWith(s *session, o engine.ReadOptions, cursors []*dataset.Cursor) (err error) {
	steps := make([]step, l.threads)
	for i := range steps {
		var r engine.Reader
		r, err = s.store.NewReader(o)
		if err != nil {
			return err
		}
		defer closing(r, &err)
		steps[i] = l.call(s.Dataset, r, cursors[i])
	}
	limit := 0
	if s.state == cold {
		// Every lookup brings a page or two back, so stop while few have returned.
		pages := int(s.Dataset.Bytes() / 2 / 4096)
		limit = min(max(pages/24, getManySize), 2048)
	}
	return s.timeAndReport(o, steps, limit)
}

// ways lists the engine's ways to look a key up.
func (s *session) ways() []engine.ReadOptions {
	if s.engine.Seeks {
		return []engine.ReadOptions{{}, {Seek: true}}
	}
	return []engine.ReadOptions{{}}
}

// findAll looks up and checks n keys, without timing.
func (s *session) findAll(store engine.Store, o engine.ReadOptions, keys *dataset.Cursor, n int) (err error) {
	r, err := store.NewReader(o)
	if err != nil {
		return err
	}
	defer closing(r, &err)
	next := find(s.Dataset, r, keys)
	for range n {
		if _, err := next(); err != nil {
			return err
		}
	}
	return nil
}

func find(set dataset.Set, r engine.Reader, keys *dataset.Cursor) step {
	return valueStep(set, r.Find, keys)
}

func get(set dataset.Set, r engine.Reader, keys *dataset.Cursor) step {
	return valueStep(set, engine.GetFunc(r), keys)
}

func valueStep(set dataset.Set, lookup func([]byte) ([]byte, error), keys *dataset.Cursor) step {
	return func() (int, error) {
		key, rank := keys.Next()
		value, err := lookup(key)
		switch {
		case err != nil:
			return 0, err
		case dataset.Stored(rank):
			return 1, set.Check(rank, key, value)
		case value != nil:
			return 0, fmt.Errorf("key %q: found, but never stored", key)
		}
		return 1, nil
	}
}

func has(_ dataset.Set, r engine.Reader, keys *dataset.Cursor) step {
	lookup := engine.HasFunc(r)
	return func() (int, error) {
		key, rank := keys.Next()
		found, err := lookup(key)
		if err == nil && found != dataset.Stored(rank) {
			err = fmt.Errorf("key %q: Has is wrongly %t", key, found)
		}
		return 1, err
	}
}

func getMany(set dataset.Set, r engine.Reader, keys *dataset.Cursor) step {
	lookup := engine.BatchFunc(r)
	batch, ranks := make([][]byte, getManySize), make([]int, getManySize)
	return func() (int, error) {
		for i := range batch {
			batch[i], ranks[i] = keys.Next()
		}
		values, err := lookup(batch)
		for i := 0; i < len(batch) && err == nil; i++ {
			err = set.Check(ranks[i], batch[i], values[i])
		}
		return len(batch), err
	}
}
