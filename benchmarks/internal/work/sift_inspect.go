//go:build !released

package work

import (
	"errors"
	"math"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/kv"
)

const (
	refreshWrites = 100
	maxRefreshes  = 1000

	estimateRanges  = 1000
	minEstimateKeys = 2000
	maxEstimateKeys = 5000
)

// refreshes times a ReadOnly store as it catches up with its writer, again and again.
func refreshes(s *session) (err error) {
	reader, err := kv.Open(s.config.Dir, &kv.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer closing(reader, &err)
	m := newModel(s.Dataset)
	written, read := s.cursor(shuffled, 0, 1), s.cursor(shuffled, 0, 1)
	latencies := make([]float64, min(maxRefreshes, s.Dataset.Keys/refreshWrites))
	for i := range latencies {
		for range refreshWrites {
			key, rank := written.Next()
			if err := m.put(s.store, key, rank); err != nil {
				return err
			}
		}
		start := time.Now()
		if err := reader.Refresh(); err != nil {
			return err
		}
		latencies[i] = microseconds(time.Since(start))
		for range refreshWrites {
			key, rank := read.Next()
			value, err := reader.Get(key)
			if err := errors.Join(err, m.check(key, rank, value)); err != nil {
				return err
			}
		}
	}
	return errors.Join(
		s.reportValue(s.mainRow(), quantile(latencies, 0.5)),
		s.reportValue(row{"-max", "Refresh after 100 writes, longest", "µs"}, quantile(latencies, 1)),
	)
}

// estimates times Estimate on the loaded store, and compares its counts with the true ones.
func estimates(s *session) (err error) {
	c := s.configFor(cached)
	if err := s.ensureLoaded(c); err != nil {
		return err
	}
	db, err := kv.Open(c.Dir, &kv.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer closing(db, &err)
	set := s.Dataset
	spans, counts := make([]kv.Range, estimateRanges), make([]int, estimateRanges)
	for i := range spans {
		counts[i] = min(minEstimateKeys+i*(maxEstimateKeys-minEstimateKeys)/estimateRanges, set.Keys/2)
		first := set.Scatter(i%set.Keys) % (set.Keys - counts[i])
		spans[i] = kv.Range{Start: set.AppendKey(nil, dataset.Rank(first)), End: set.AppendKey(nil, dataset.Rank(first+counts[i]))}
	}
	worst := 0.0
	err = s.timeRow(s.mainRow(), func() (int, error) {
		for i, span := range spans {
			keys, _, err := db.Estimate(span)
			if err != nil {
				return 0, err
			}
			worst = max(worst, math.Abs(float64(keys)/float64(counts[i])-1))
		}
		return len(spans), nil
	})
	if err != nil {
		return err
	}
	return s.reportValue(row{"-error", "Worst error of those key counts", "%"}, 100*worst)
}
