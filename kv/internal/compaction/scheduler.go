// Package compaction turns memtables into tables, and merges tables.
//
// The Scheduler runs the work, the picker chooses it, and a job does it. The
// tree's shape matters to lookups as much as its filters do: few runs, each far
// smaller than the next, let nearly all of the filter bits guard the largest.
package compaction

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftkv/siftkv/kv/internal/version"
)

const (
	// Writers stall at this many memtables, or this many runs on level 0.
	maxMemtables, maxLevel0Runs = 3, 20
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
	rotate   func() error

	flusher, compactor worker
	workers            sync.WaitGroup
	stop               chan struct{}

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
	s.picker = picker{tableBytes: versions.Settings.MemtableSize, skips: &s.Skips}
	s.Skips.wake = s.compactor.signal
	return s
}

// Start starts the workers. They call rotate to have the newest memtable frozen.
func (s *Scheduler) Start(rotate func() error) {
	s.rotate = rotate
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

// WaitForRoom stalls a writer until another memtable may be started.
func (s *Scheduler) WaitForRoom() error {
	if err := s.stall(&s.flusher, func(v *version.Version) bool { return len(v.Memtables) >= maxMemtables }); err != nil {
		return err
	}
	return s.stall(&s.compactor, level0IsFull)
}

func level0IsFull(v *version.Version) bool { return len(v.Level(0)) >= maxLevel0Runs }

// stall waits while a worker is behind. If its work is failing, stall returns that error.
func (s *Scheduler) stall(w *worker, behind func(*version.Version) bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for first := true; ; first = false {
		v := s.versions.Current()
		switch {
		case s.versions.Closing():
			return version.ErrClosed
		case !behind(v):
			return nil
		case w.err != nil:
			return fmt.Errorf("no room for writes: %w", w.err)
		case first:
			s.Stalls.Add(1)
		}
		start := time.Now()
		s.progress.Wait()
		s.StallNanoseconds.Add(int64(time.Since(start)))
	}
}

// WakeFlusher tells the scheduler that a memtable has been frozen.
func (s *Scheduler) WakeFlusher() { s.flusher.signal() }

// Flush returns once all earlier writes are in tables.
func (s *Scheduler) Flush() error {
	if err := cmp.Or(s.versions.Writable(), s.stall(&s.compactor, level0IsFull)); err != nil {
		return err
	}
	return s.ask(&s.flusher, s.flushAll)
}

// CompactSpan merges every table that overlaps span into the last level.
func (s *Scheduler) CompactSpan(span version.Span) error {
	return s.ask(&s.compactor, func() error { return s.compactSpan(span) })
}

func (s *Scheduler) compactSpan(span version.Span) error {
	_, err := s.compact(func() *plan { return s.picker.everything(span) })
	return err
}

// Settle does now all the work that is due once writes have stopped.
func (s *Scheduler) Settle() error {
	seq := s.versions.LastSeq.Load()
	if err := s.ask(&s.flusher, s.flushFrozen); err != nil {
		return err
	}
	for ran := true; ran; {
		err := s.ask(&s.compactor, func() (err error) {
			ran, err = s.compact(func() *plan { return s.picker.next(s.versions.LastSeq.Load() - seq) })
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// compactInBackground runs one compaction at a time, so that requests get their turn.
func (s *Scheduler) compactInBackground() error {
	recentWrites := uint64(math.MaxUint64) // unknown until the first tick
	if len(s.tickSeqs) == 2 {
		recentWrites = s.versions.LastSeq.Load() - s.tickSeqs[0]
	}
	ran, err := s.compact(func() *plan { return s.picker.next(recentWrites) })
	if ran {
		s.compactor.signal()
	}
	return err
}
