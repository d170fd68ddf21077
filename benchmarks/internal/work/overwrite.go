package work

import (
	"errors"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
)

// overwrite replaces every value once, in random order, and times each Put.
// The slowest ones show the write stalls.
func overwrite(s *session) error {
	m := newModel(s.Dataset)
	keys := s.cursor(shuffled, 0, 1)
	latencies := make([]float64, s.Dataset.Keys)
	var elapsed time.Duration
	err := s.profile(engine.ReadOptions{}, func() error {
		start := time.Now()
		for i := range latencies {
			key, rank := keys.Next()
			if err := m.put(s.store, key, rank); err != nil {
				return err
			}
			previous := elapsed
			elapsed = time.Since(start)
			latencies[i] = microseconds(elapsed - previous)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := m.checkAll(s.store); err != nil {
		return err
	}
	return errors.Join(
		s.reportUnsynced(s.mainRow(), float64(elapsed)/float64(s.Dataset.Keys)),
		s.reportUnsynced(row{"-p999", s.work.Title + ", p99.9", "µs"}, quantile(latencies, 0.999)),
		s.reportUnsynced(row{"-max", s.work.Title + ", longest wait", "µs"}, quantile(latencies, 1)),
	)
}

// reload is load on a store that already has the keys. It also reports the disk use afterwards.
func reload(s *session) error {
	b := newBatcher(s.Dataset, s.cursor(shuffled, 0, 1))
	b.version = 2
	var elapsed time.Duration
	err := s.profile(engine.ReadOptions{}, func() (err error) {
		elapsed, err = b.writeAndSettle(s.store)
		return err
	})
	if err != nil {
		return err
	}
	// Opening the store once more lets it delete the logs that the writes left.
	if err := s.enter(closed); err != nil {
		return err
	}
	store, err := s.open(s.config)
	if err != nil {
		return err
	}
	m := newModel(s.Dataset)
	for i := range s.Dataset.Keys {
		m.versions[dataset.Rank(i)] = b.version
	}
	if err := errors.Join(m.checkAll(store), store.Close()); err != nil {
		return err
	}
	size, err := directorySize(s.config.Dir)
	if err != nil {
		return err
	}
	keys := float64(s.Dataset.Keys)
	return errors.Join(
		s.reportValue(s.mainRow(), float64(elapsed)/keys),
		s.reportValue(row{"-disk", "Disk use after that overwrite", "bytes per key"}, float64(size)/keys),
	)
}
