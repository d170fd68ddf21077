//go:build !released

package work

import (
	"errors"
	"fmt"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
)

const (
	smallRangeKeys = 10
	smallRanges    = 100
	maxTombstones  = 10_000
)

// deleteRange deletes n stored keys from the i-th on, and returns how long the engine took.
func (m *model) deleteRange(store engine.Store, i, n int) (time.Duration, error) {
	first, end := dataset.Rank(i), 2*(i+n)
	clear(m.versions[first:end])
	startKey, endKey := m.set.AppendKey(nil, first), m.set.AppendKey(nil, end)
	start := time.Now()
	err := store.(engine.RangeDeleter).DeleteRange(startKey, endKey)
	return time.Since(start), err
}

// deleteRanges times small ranges, and then the one call that deletes everything.
func deleteRanges(s *session) error {
	m := newModel(s.Dataset)
	gap := max(s.Dataset.Keys/smallRanges, 2*smallRangeKeys)
	var small []float64
	for i := 0; i+gap <= s.Dataset.Keys; i += gap {
		elapsed, err := m.deleteRange(s.store, i, smallRangeKeys)
		if err != nil {
			return err
		}
		small = append(small, microseconds(elapsed))
	}
	// This iterator lets the small ranges be checked later, since a check here would leave the CPU's caches cold.
	before, err := s.store.NewScanner(false)
	if err != nil {
		return err
	}
	emptied := newModel(s.Dataset)
	all, err := emptied.deleteRange(s.store, 0, s.Dataset.Keys)
	if err := errors.Join(err, m.checkScan(before, s.Dataset.AppendKey(nil, 0), 0, len(m.versions)), before.Close()); err != nil {
		return err
	}
	if err := errors.Join(emptied.checkAll(s.store), s.store.Settle(), s.enter(closed)); err != nil {
		return err
	}
	size, err := directorySize(s.config.Dir)
	if err != nil {
		return err
	}
	return errors.Join(
		s.reportUnsynced(s.mainRow(), quantile(small, 0.5)),
		s.reportUnsynced(row{"-all", "DeleteRange of all keys", "µs"}, microseconds(all)),
		s.reportValue(row{"-disk", "Disk use after that, once settled", "KiB"}, float64(size)/1024),
	)
}

// tombstoneCase is where a store's range tombstones are.
type tombstoneCase struct {
	suffix, title   string
	delete, flushed bool
}

// besideTombstones times the usual operations with no range tombstones, and then
// with many. Each covers one key, which is too little to be worth a compaction.
func besideTombstones(s *session) error {
	count := min(maxTombstones, s.Dataset.Keys/10)
	usual := map[string]float64{}
	for _, c := range []tombstoneCase{
		{title: "no range tombstones"},
		{suffix: "-memtable", title: fmt.Sprintf("%d in the memtable", count), delete: true},
		{suffix: "-flushed", title: fmt.Sprintf("%d flushed", count), delete: true, flushed: true},
	} {
		m, err := c.prepare(s, count)
		if err != nil {
			return err
		}
		err = eachOperation(s, m, func(op row, limit int, next step) error {
			timed := row{op.suffix + c.suffix, op.title + ", " + c.title, op.unit}
			r, err := s.measure(engine.ReadOptions{}, []step{next}, limit)
			if err != nil {
				return err
			}
			if op == putRow {
				r.Caveat = s.unsyncedCaveat()
			}
			if err := s.reportRow(timed, engine.ReadOptions{}, r); err != nil || !c.delete {
				usual[op.suffix] = r.Value
				return err
			}
			return s.reportValue(row{timed.suffix + "-cost", timed.title, "% of usual"}, 100*r.Value/usual[op.suffix])
		})
		if err := errors.Join(err, m.checkAll(s.store)); err != nil {
			return err
		}
	}
	// If compaction had dropped the flushed tombstones, their figures would mean nothing.
	if counter, ok := s.store.(engine.TombstoneCounter); ok {
		return s.reportValue(row{"-kept", "Flushed range tombstones still kept at the end", "count"}, float64(counter.RangeTombstones()))
	}
	return nil
}

// prepare opens a new copy of the loaded store, and gives it its tombstones.
func (c tombstoneCase) prepare(s *session, count int) (*model, error) {
	if err := s.enter(copiedCached); err != nil {
		return nil, err
	}
	m := newModel(s.Dataset)
	slots := dataset.Set{Keys: count}
	for i := 0; c.delete && i < count; i++ {
		if _, err := m.deleteRange(s.store, slots.Scatter(i)*(s.Dataset.Keys/count), 1); err != nil {
			return nil, err
		}
	}
	if c.flushed {
		if err := s.store.Settle(); err != nil {
			return nil, err
		}
	}
	return m, errors.Join(m.checkDeleted(s.store), m.checkAll(s.store))
}

// checkDeleted looks up the keys that were loaded and have been deleted since.
func (m *model) checkDeleted(store engine.Store) (err error) {
	reader, err := store.NewReader(engine.ReadOptions{})
	if err != nil {
		return err
	}
	defer closing(reader, &err)
	for i := range m.set.Keys {
		if rank := dataset.Rank(i); !m.has(rank) {
			key := m.set.AppendKey(nil, rank)
			if value, err := reader.Find(key); err != nil || value != nil {
				return errors.Join(err, fmt.Errorf("key %q: deleted, but not reported absent", key))
			}
		}
	}
	return nil
}

var putRow = row{"-put", "Unsynced Put", "ns"}

// eachOperation passes the steps of the usual operations to f, with their limits for measure.
func eachOperation(s *session, m *model, f func(op row, limit int, next step) error) (err error) {
	reader, err := s.store.NewReader(engine.ReadOptions{})
	if err != nil {
		return err
	}
	defer closing(reader, &err)
	set, drawn := s.Dataset, s.lists[uniform]()
	present := set.List(drawn.Len(), func(i int) int { return m.nextPresent(drawn.Rank(i)) }).Cursor(0)
	gaps := s.cursor(absent, 0, 1)
	// The puts come last, and are too few to flush the memtable.
	putLimit := s.opsPerRound(min(set.Keys, engine.MemtableSize/4/(set.KeySize()+set.ValueSize)))
	return errors.Join(
		f(row{"", "Present key", "ns"}, 0, find(set, reader, present)),
		f(row{"-absent", "Absent key", "ns"}, 0, find(set, reader, gaps)),
		f(row{"-seek", "New iterator, seek and ten entries", "ns"}, 0, func() (int, error) {
			key, rank := gaps.Next()
			return 1, m.scan(s.store, key, rank, seekEntries)
		}),
		f(row{"-scan", "Full scan", "ns"}, 0, func() (int, error) { return set.Keys, m.checkAll(s.store) }),
		f(putRow, putLimit, func() (int, error) {
			key, rank := present.Next()
			return 1, m.put(s.store, key, rank)
		}),
	)
}
