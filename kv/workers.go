package kv

import (
	"errors"
	"fmt"
	"log/slog"
	"time"
)

// After a failure a worker rests, twice as long each time, within these bounds.
const (
	firstRest = 10 * time.Millisecond
	maxRest   = 2 * time.Second
)

// worker is a background goroutine.
type worker struct {
	wake chan struct{}
	err  error // of the latest attempt at its work; guarded by DB.mu
}

func (w *worker) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (db *DB) startWorkers() {
	db.compactor.signal()
	db.workers.Go(func() { db.work(&db.flusher, nil, db.flushFull) })
	db.workers.Go(func() {
		db.work(&db.compactor, nil, func() error { return db.compactDue(func() bool { return false }) })
	})
	db.workers.Go(func() {
		ticker := time.NewTicker(quietTime)
		defer ticker.Stop()
		db.work(&db.tidier, ticker.C, db.newTidyStep())
	})
}

// work runs step at each signal or tick, and again after a rest while it fails.
func (db *DB) work(w *worker, ticks <-chan time.Time, step func() error) {
	for rest := time.Duration(0); db.writable() == nil; {
		wake, timer := w.wake, ticks
		if rest > 0 {
			wake, timer = nil, time.After(rest)
		}
		select {
		case <-db.stop:
			return
		case <-wake:
		case <-timer:
		}
		start := time.Now()
		if step() == nil {
			rest = 0
		} else {
			// Long work that keeps failing must not keep the disk busy.
			rest = max(firstRest, min(2*rest, maxRest), min(4*time.Since(start), time.Minute))
		}
	}
}

// report notes how an attempt at w's work ended, for writers that wait on it.
func (db *DB) report(w *worker, what string, err error) error {
	if errors.Is(err, ErrClosed) || errors.Is(err, ErrReadOnly) {
		return err
	}
	if err != nil {
		db.opts.Logger.Error(what+" failed", slog.Any("error", err))
		err = fmt.Errorf("%s: %w", what, err)
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	w.err = err
	db.changed.Broadcast()
	return err
}
