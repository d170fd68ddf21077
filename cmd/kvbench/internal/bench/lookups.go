package bench

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/siftkv/siftkv/kv"
)

const (
	// Keys are generated one round at a time, while the clock is stopped.
	roundLookups     = 32 << 10
	coldRoundLookups = 1 << 10
	roundBytes       = 16 << 20

	// Reading the clock takes a large part of a fast lookup's time, so at most one
	// lookup in minStride is timed individually.
	minStride  = 16
	maxSamples = 1 << 20
)

// timing is how long a pass's lookups took.
type timing struct {
	rates   []float64       // each round's lookups per second, sorted
	samples []time.Duration // sorted, and without the clock's own cost
}

func percentile[T any](sorted []T, p int) (value T) {
	if len(sorted) > 0 {
		value = sorted[len(sorted)*p/100]
	}
	return value
}

// runLookups runs and checks a pass's lookups. The threads split each round
// between them, so the lookups are the same for any number of threads.
func (e *experiment) runLookups(ctx context.Context, db *kv.DB, w workload, title string) (timing, error) {
	round := e.newRound()
	threads := make([]thread, e.Threads)
	for i := range threads {
		threads[i] = thread{db: db, read: w.read, stride: max(minStride, int(w.ops/maxSamples))}
	}
	var t timing
	next := w.start()
	// The rounds are of equal length, because each has the same weight in the median.
	rounds := (w.ops + int64(cap(round)) - 1) / int64(cap(round))
	for r := range rounds {
		e.progress.show(title, r, rounds)
		round = round[:w.ops*(r+1)/rounds-w.ops*r/rounds]
		for i := range round {
			next(&round[i])
		}
		var wg sync.WaitGroup
		errs := make([]error, len(threads))
		start := time.Now()
		for i := range threads {
			part := round[len(round)*i/len(threads) : len(round)*(i+1)/len(threads)]
			wg.Go(func() { errs[i] = threads[i].run(ctx, part) })
		}
		wg.Wait()
		t.rates = append(t.rates, float64(len(round))/max(1, time.Since(start)).Seconds())
		if err := cmp.Or(errs...); err != nil {
			return t, err
		}
	}
	overhead := clockCost()
	for _, th := range threads {
		for _, sample := range th.samples {
			t.samples = append(t.samples, max(0, sample-overhead))
		}
	}
	slices.Sort(t.samples)
	slices.Sort(t.rates)
	return t, nil
}

func (e *experiment) newRound() []query {
	n := min(roundLookups, roundBytes/e.entryBytes())
	if e.Cold {
		n = min(n, coldRoundLookups)
	}
	n = max(n, e.Threads)
	// The keys are contiguous, so that fetching one adds no cache miss to its lookup.
	capacity := e.KeySize + 8
	round := make([]query, n)
	keys := make([]byte, n*capacity)
	for i := range round {
		round[i].key = keys[:0:capacity]
		keys = keys[capacity:]
	}
	return round
}

// thread is what one goroutine keeps from round to round.
type thread struct {
	db      *kv.DB
	read    readFunc
	stride  int
	untimed int // lookups to go before the next sample
	value   []byte
	samples []time.Duration
}

func (t *thread) run(ctx context.Context, queries []query) error {
	// The loop works on local copies, to avoid false sharing with the next thread.
	db := t.db
	read := t.read
	value := t.value
	untimed := t.untimed
	for i := range queries {
		q := &queries[i]
		var err error
		untimed--
		if untimed >= 0 {
			value, err = read(db, value[:0], q.key)
		} else {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			start := now()
			value, err = read(db, value[:0], q.key)
			took := now() - start
			t.samples = append(t.samples, took)
			untimed = t.stride - 1
		}
		if err := q.check(value, err); err != nil {
			return err
		}
	}
	t.value = value
	t.untimed = untimed
	return nil
}

var epoch = time.Now()

// now reads only the monotonic clock, at half the cost of time.Now.
func now() time.Duration { return time.Since(epoch) }

// clockCost is the median time between two consecutive readings of the clock.
func clockCost() time.Duration {
	samples := make([]time.Duration, 1001)
	for i := range samples {
		start := now()
		samples[i] = now() - start
	}
	slices.Sort(samples)
	return samples[len(samples)/2]
}
