package work

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

// probeInterval is how often a latency is sampled beside background work.
const probeInterval = 5 * time.Millisecond

// repeatInBackground starts n goroutines, each of which calls f with its number
// at least once and then until stop is called. stop returns the first error.
func repeatInBackground(n int, f func(i int) error) (stop func() error) {
	var stopped atomic.Bool
	var wg sync.WaitGroup
	errs := make([]error, n)
	start := make(chan struct{}) // so that the first goroutines do not delay the creation of the rest
	for i := range n {
		wg.Go(func() {
			<-start
			err := f(i)
			for err == nil && !stopped.Load() {
				err = f(i)
			}
			errs[i] = err
		})
	}
	close(start)
	return func() error {
		stopped.Store(true)
		wg.Wait()
		return cmp.Or(errs...)
	}
}

// probeTime is how long latencies are sampled for: 800 samples with the default flags.
func (s *session) probeTime() time.Duration { return 8 * time.Duration(s.Rounds) * s.RoundTime }

// probe calls f every probeInterval for probeTime, and at least once. f returns
// how long its operation took, and probe returns those times in microseconds.
func (s *session) probe(f func() (time.Duration, error)) (latencies []float64, err error) {
	deadline := time.Now().Add(s.probeTime())
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	for len(latencies) == 0 || time.Now().Before(deadline) {
		<-ticker.C
		elapsed, err := f()
		if err != nil {
			return nil, err
		}
		latencies = append(latencies, microseconds(elapsed))
	}
	return latencies, nil
}
