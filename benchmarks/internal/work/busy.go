package work

import (
	"errors"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/engine"
	"github.com/siftkv/siftkv/benchmarks/internal/result"
)

// busyRoundFactor lengthens the rounds, so that they span flushes and compactions.
const busyRoundFactor = 4

// busyLookups times each lookup while another goroutine overwrites random keys
// with the values that they already have, which keeps the answers checkable.
func busyLookups(s *session) (err error) {
	o := engine.ReadOptions{Fresh: true}
	reader, err := s.store.NewReader(o)
	if err != nil {
		return err
	}
	defer closing(reader, &err)
	lookup := find(s.Dataset, reader, s.cursor(uniform, 0, 1))
	b := newBatcher(s.Dataset, s.cursor(shuffled, 0, 1))

	// The store is about to change, so a later work must load it again.
	delete(s.loaded, s.config.Dir)
	stop := repeatInBackground(1, func(int) error { return b.write(s.store, batchEntries) })
	var r result.Result
	err = s.profile(o, func() error {
		for range s.Rounds {
			p99, err := tailLatency(lookup, busyRoundFactor*s.RoundTime)
			if err != nil {
				return err
			}
			r.Rounds = append(r.Rounds, p99)
		}
		return nil
	})
	err = errors.Join(err, stop())
	if err != nil {
		return err
	}
	r.Value = quantile(r.Rounds, 0.5)
	return s.report(o, r)
}

// tailLatency repeats a step for the given time and returns its 99th percentile, in ns.
func tailLatency(next step, length time.Duration) (float64, error) {
	var latencies []float64
	start := time.Now()
	for after := time.Duration(0); after < length; {
		before := time.Since(start)
		if _, err := next(); err != nil {
			return 0, err
		}
		after = time.Since(start)
		latencies = append(latencies, float64(after-before))
	}
	return quantile(latencies, 0.99), nil
}
