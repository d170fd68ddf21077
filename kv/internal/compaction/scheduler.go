// Package compaction turns memtables into tables, and merges tables.
//
// The Scheduler runs the work, the picker chooses which runs to merge, a sweep
// cuts that into steps, and a job writes the tables of one step. The
// tree's shape matters to lookups as much as its filters do: few runs, each far
// smaller than the next, let nearly all of the filter bits guard the largest.
package compaction

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftkv/siftkv/kv/internal/version"
)

const (
	// The compactor looks this often for work that no flush has called for.
	tickInterval = time.Second
	// After a failure a worker backs off, twice as long each time, within these bounds.
	minBackoff, maxBackoff = 10 * time.Millisecond, 2 * time.Second
)

// Scheduler runs every flush and compaction of a store, on two goroutines, so that
// a flush never waits for a compaction. Its methods are safe for concurrent use.
type Scheduler struct {
	Counters
	Skips skipCounter

	versions *version.Set
	rotate   func(*version.Memtable) error
	reads    func() Reads

	flusher, compactor worker
	workers            sync.WaitGroup
	stop               chan struct{}

	flushPicosPerByte atomic.Int64 // of the latest full memtable
	throttle          throttle
	scanTicks         atomic.Int32  // positive if there have been iterators lately
	requestTurn       chan struct{} // full for a whole CompactSpan
	ingestMu          sync.Mutex    // held while an ingest commits

	// These belong to the compactor.
	picker   picker
	tickSeqs []uint64 // the last sequence number at each of the last two ticks

	mu       sync.Mutex // guards the workers' errors; never held during I/O
	progress sync.Cond  // a worker has finished a step, or Stop was called
}

// Counters counts the scheduler's work since Open.
type Counters struct {
	Flushes, FlushBytes, Compactions, CompactionBytes atomic.Int64
	Stalls, StallNanoseconds                          atomic.Int64
	Backlog                                           atomic.Int64 // bytes that the compactions under way have yet to merge
}

// Reads counts what readers have done since Open, and their iterators that are open now.
type Reads struct {
	OpenIterators int64
	Lookups       int64
	Visits        int64 // to runs that did not have the answer
}

// worker is a background goroutine.
type worker struct {
	name     string
	wake     chan struct{}
	requests chan func()
	err      error // of its latest step
}

func newWorker(name string) worker {
	return worker{name: name, wake: make(chan struct{}, 1), requests: make(chan func())}
}

func (w *worker) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// NewScheduler returns a scheduler that does nothing until Start.
func NewScheduler(versions *version.Set) *Scheduler {
	s := &Scheduler{versions: versions, flusher: newWorker("flush"), compactor: newWorker("compaction"), stop: make(chan struct{})}
	s.progress.L = &s.mu
	s.requestTurn = make(chan struct{}, 1)
	s.picker = newPicker(versions.Settings, &s.Skips, s.stop)
	s.flushPicosPerByte.Store(4000)
	s.Skips.wake = s.compactor.signal
	return s
}

// Start starts the workers. They call rotate to have the active memtable frozen, and reads
// to learn what readers are doing.
func (s *Scheduler) Start(rotate func(*version.Memtable) error, reads func() Reads) {
	s.rotate, s.reads = rotate, reads
	s.tickSeqs = []uint64{s.versions.LastSeq.Load()}
	s.flusher.signal()
	s.compactor.signal()
	s.workers.Go(func() { s.work(&s.flusher, s.flushFrozen, nil) })
	s.workers.Go(func() { s.work(&s.compactor, s.compactInBackground, time.NewTimer(tickInterval)) })
}

// Stop frees stalled writers and waits for the workers, whose jobs end early once
// the version set has begun to close.
func (s *Scheduler) Stop() {
	close(s.stop)
	s.mu.Lock()
	s.progress.Broadcast()
	s.mu.Unlock()
	s.workers.Wait()
}

// work serves requests, and runs step at each signal or tick. While step fails,
// it runs only after a backoff.
func (s *Scheduler) work(w *worker, step func() error, ticker *time.Timer) {
	var ticks, retry <-chan time.Time
	if ticker != nil {
		ticks = ticker.C
		defer ticker.Stop()
	}
	for wake, backoff := w.wake, time.Duration(0); ; {
		select {
		case <-s.stop:
			return
		case request := <-w.requests:
			request()
			continue
		case <-ticks:
			s.tick()
			ticker.Reset(tickInterval)
			continue
		case <-wake:
		case <-retry:
		}
		start := time.Now()
		if s.report(w, step()) == nil {
			wake, retry, backoff = w.wake, nil, 0
			continue
		}
		// Long work that keeps failing must not keep the disk busy.
		backoff = max(minBackoff, min(2*backoff, maxBackoff), min(4*time.Since(start), time.Minute))
		wake, retry = nil, time.After(backoff)
	}
}

func (s *Scheduler) tick() {
	s.tickSeqs = []uint64{s.tickSeqs[len(s.tickSeqs)-1], s.versions.LastSeq.Load()}
	s.scanTicks.Store(max(0, s.scanTicks.Load()-1))
	s.versions.RetryDeletions()
	s.compactor.signal()
}

// ask has a worker run f, and waits for the result.
func (s *Scheduler) ask(w *worker, f func() error) error {
	if err := s.versions.Writable(); err != nil {
		return err
	}
	result := make(chan error, 1)
	select {
	case w.requests <- func() { result <- s.report(w, f()) }:
		return <-result
	case <-s.stop:
		return version.ErrClosed
	}
}

// report notes how a worker's step ended, for Err and for stalled writers.
func (s *Scheduler) report(w *worker, err error) error {
	if errors.Is(err, version.ErrClosed) {
		return err
	}
	if err != nil && s.versions.Failure() == nil { // which has been logged already
		s.versions.Logger.Error(w.name+" failed", "error", err)
		err = fmt.Errorf("%s: %w", w.name, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	w.err = err
	s.progress.Broadcast()
	return err
}

// Err returns the error of background work that is failing, if any is.
func (s *Scheduler) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.flusher.err, s.compactor.err)
}

// WakeFlusher tells the scheduler that a memtable has been frozen.
func (s *Scheduler) WakeFlusher() { s.flusher.signal() }

// Flush returns once all earlier writes are in tables.
func (s *Scheduler) Flush() error {
	if err := s.versions.Writable(); err != nil {
		return err
	}
	if _, err := s.waitUntil(&s.compactor, hasRoomForARun); err != nil {
		return err
	}
	return s.ask(&s.flusher, s.flushAll)
}

// CompactSpan merges all that the tables have in span into the last level. Other
// compactions, of runs that are flushed meanwhile, go on between its steps.
func (s *Scheduler) CompactSpan(ctx context.Context, span version.Span) error {
	select {
	case s.requestTurn <- struct{}{}:
		defer func() { <-s.requestTurn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var requested *sweep
	var cancelled error
	err := s.repeat(func() (more bool, err error) {
		if cancelled = ctx.Err(); cancelled == nil {
			return s.compactSpan(span, &requested)
		}
		s.picker.end(requested)
		return false, nil // the compactor has not failed
	})
	return cmp.Or(err, cancelled)
}

func (s *Scheduler) compactSpan(span version.Span, requested **sweep) (more bool, err error) {
	_, err = s.compact(math.MaxUint64, func() (*plan, error) {
		if *requested == nil {
			*requested = s.picker.beginRequested(span)
		}
		return s.picker.advance(*requested)
	})
	return slices.Contains(s.picker.sweeps, *requested), err
}

// Settle does now all the work that is due once writes have stopped.
func (s *Scheduler) Settle() error { return s.settle(func() bool { return false }) }

// settle stops early if enough says so after a step, when no other step is under way.
func (s *Scheduler) settle(enough func() bool) error {
	seq := s.versions.LastSeq.Load()
	if err := s.ask(&s.flusher, s.flushFrozen); err != nil {
		return err
	}
	return s.repeat(func() (more bool, err error) {
		more, err = s.compact(s.versions.LastSeq.Load()-seq, s.picker.next)
		return !enough() && more, err
	})
}

// repeat has the compactor run step until there is no more to do.
func (s *Scheduler) repeat(step func() (more bool, err error)) (err error) {
	defer s.compactor.signal()
	for more := true; more && err == nil; {
		err = s.ask(&s.compactor, func() (err error) {
			more, err = step()
			return err
		})
	}
	return err
}

// compactInBackground runs one step at a time, so that requests get their turn.
func (s *Scheduler) compactInBackground() error {
	recentWrites := uint64(math.MaxUint64) // unknown until the first tick
	if len(s.tickSeqs) == 2 {
		recentWrites = s.versions.LastSeq.Load() - s.tickSeqs[0]
	}
	ran, err := s.compact(recentWrites, s.picker.next)
	if ran {
		s.compactor.signal()
	}
	return err
}
