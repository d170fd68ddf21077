//go:build !released

package work

import (
	"errors"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
)

const (
	smallRangeKeys = 10
	smallRanges    = 100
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
