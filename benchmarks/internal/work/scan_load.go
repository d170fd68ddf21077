package work

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/engine"
)

// scansBesideLoad times short scans while another goroutine loads new keys in
// batches. If the writer runs out of keys, it writes the same ones again.
func scansBesideLoad(s *session) error {
	m := newModel(s.Dataset)
	m.loading = true
	added := s.lists[newKeys]()
	b := newBatcher(s.Dataset, added.Cursor(0))
	starts := s.cursor(absent, 0, 1)

	// A scan must find every key whose batch was acknowledged before the scan began.
	var acknowledged atomic.Int64
	modelled := 0
	updateModel := func() {
		for end := min(int(acknowledged.Load()), added.Len()); modelled < end; modelled++ {
			m.versions[added.Rank(modelled)] = 1
		}
	}

	var latencies []float64
	var loadTime time.Duration
	err := s.profile(engine.ReadOptions{}, func() (err error) {
		loadStart := time.Now()
		stop := repeatInBackground(1, func(int) error {
			if err := b.write(s.store, batchEntries); err != nil {
				return err
			}
			acknowledged.Add(batchEntries)
			return nil
		})
		latencies, err = s.probe(func() (time.Duration, error) {
			updateModel()
			key, rank := starts.Next()
			start := time.Now()
			err := m.scan(s.store, key, rank, seekEntries)
			return time.Since(start), err
		})
		err = errors.Join(err, stop())
		loadTime = time.Since(loadStart)
		return err
	})
	if err != nil {
		return err
	}
	updateModel()
	m.loading = false
	if err := m.checkAll(s.store); err != nil {
		return err
	}
	// The load has a row too, since a slow writer makes the scans' job easier.
	writeNs := float64(loadTime) / float64(acknowledged.Load())
	return errors.Join(
		s.reportValue(s.mainRow(), quantile(latencies, 0.5)),
		s.reportValue(row{"-p99", "Short scan every 5 ms beside a load, p99", "µs"}, quantile(latencies, 0.99)),
		s.reportValue(row{"-write", "The load beside those scans", "ns"}, writeNs),
	)
}
