package bench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/siftkv/siftkv/kv"
)

const (
	// Keys are made a round at a time, while the clock is stopped.
	roundLookups     = 32 << 10
	coldRoundLookups = 1 << 10
	roundBytes       = 16 << 20

	// Reading the clock takes a good part of a fast lookup's time, so at most one
	// lookup in minStride is timed by itself.
	minStride  = 16
	maxSamples = 1 << 20
)

// timing is how long a pass's lookups took.
type timing struct {
	elapsed time.Duration
	samples []time.Duration // sorted, and without the clock's own cost
}

func (t timing) percentile(p int) time.Duration {
	if len(t.samples) == 0 {
		return 0
	}
	return t.samples[len(t.samples)*p/100]
}

// runLookups runs and checks a pass's lookups. They do not depend on the number
// of threads, which split each round between them.
func (e *experiment) runLookups(ctx context.Context, db *kv.DB, pl plan) (timing, error) {
	round := e.newRound()
	threads := make([]thread, e.Threads)
	for i := range threads {
		threads[i] = thread{db: db, stride: max(minStride, int(pl.lookups/maxSamples))}
	}
	var t timing
	next := e.data.chooser(pl.absent)
	for done := int64(0); done < pl.lookups; done += int64(len(round)) {
		e.progress.show(pl.title, done, pl.lookups)
		round = round[:min(int64(len(round)), pl.lookups-done)]
		for i := range round {
			e.data.fill(&round[i], next())
		}
		var wg sync.WaitGroup
		errs, start := make([]error, len(threads)), time.Now()
		for i := range threads {
			part := round[len(round)*i/len(threads) : len(round)*(i+1)/len(threads)]
			wg.Go(func() { errs[i] = threads[i].run(ctx, part) })
		}
		wg.Wait()
		t.elapsed += time.Since(start)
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
	return t, nil
}

func (e *experiment) newRound() []query {
	n := min(roundLookups, roundBytes/e.entryBytes())
	if e.Cold {
		n = min(n, coldRoundLookups)
	}
	n = max(n, e.Threads)
	round, keys := make([]query, n), make([]byte, n*e.KeySize)
	for i := range round {
		round[i].key, keys = keys[:e.KeySize], keys[e.KeySize:]
	}
	return round
}

// thread is what one goroutine keeps from round to round.
type thread struct {
	db      *kv.DB
	stride  int
	untimed int // lookups to go before the next sample
	value   []byte
	samples []time.Duration
}

func (t *thread) run(ctx context.Context, queries []query) error {
	// Locals, because neighbouring threads share cache lines.
	db, value, untimed := t.db, t.value, t.untimed
	for i := range queries {
		q := &queries[i]
		var err error
		if untimed--; untimed >= 0 {
			value, err = db.AppendValue(value[:0], q.key)
		} else {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			start := now()
			value, err = db.AppendValue(value[:0], q.key)
			took := now() - start
			t.samples, untimed = append(t.samples, took), t.stride-1
		}
		if err != nil && !errors.Is(err, kv.ErrNotFound) {
			return err
		}
		if (err == nil) != q.present || !bytes.Equal(value, q.value) {
			return fmt.Errorf("the store gave a wrong answer for key %q", q.key)
		}
	}
	t.value, t.untimed = value, untimed
	return nil
}

var epoch = time.Now()

// now reads only the monotonic clock, at half the cost of time.Now.
func now() time.Duration { return time.Since(epoch) }

// clockCost is the median time that timing nothing takes.
func clockCost() time.Duration {
	samples := make([]time.Duration, 1001)
	for i := range samples {
		start := now()
		samples[i] = now() - start
	}
	slices.Sort(samples)
	return samples[len(samples)/2]
}
