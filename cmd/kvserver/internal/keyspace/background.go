package keyspace

import (
	"errors"
	"io"
	"runtime/debug"
	"slices"
	"time"

	"github.com/siftkv/siftkv/kv"
)

const (
	// minLoggedBytes is the size of the changes below which no snapshot is written.
	minLoggedBytes = 64 << 10
	// recordOverheadBytes accounts for the key and bookkeeping of a record of changes.
	recordOverheadBytes = 56
	// quickCopyBytes is the largest filter that is copied under the keyspace lock.
	// That takes less time than sending its writers through a key lock.
	quickCopyBytes = 8 << 20
	// minReleaseBytes is the size of deleted filters that is worth a garbage collection.
	minReleaseBytes = 32 << 20

	// maxTimerDelay bounds how late an expired filter is deleted if the clock jumps.
	maxTimerDelay = time.Hour
	// overdueDelay is the wait before deleting a filter that was loaded after its
	// expiry. That happens when deleting it has just failed.
	overdueDelay = time.Second
)

var errStopped = errors.New("the keyspace is closing")

// maybeQueueSnapshot queues a snapshot once the changes are as large as the filter.
// That bounds both the work of a restart and the bytes written per add.
func (s *Space) maybeQueueSnapshot(f *Filter) {
	limit := f.chargedBytes
	if f.Bloom != nil { // replaying an add visits every layer
		limit /= int64(min(f.Bloom.Layers(), 4))
	}
	if !f.queued && f.loggedBytes >= max(minLoggedBytes, limit) {
		f.queued = true
		s.snapshotQueue = append(s.snapshotQueue, f)
		s.wakeBackground()
	}
}

func (s *Space) wakeBackground() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// runBackground deletes expired filters and writes snapshots. It never syncs: a crash
// keeps a prefix of the store's writes, and every prefix is consistent.
func (s *Space) runBackground() {
	defer close(s.done)
	for {
		select {
		case <-s.stop:
			return
		case <-s.wake:
		}
		s.mu.Lock()
		grown := s.snapshotQueue
		s.snapshotQueue = nil
		s.mu.Unlock()
		s.expiryMu.Lock()
		expired := s.expiryQueue
		s.expiryQueue = nil
		s.expiryMu.Unlock()
		for _, name := range expired {
			s.logFailure("cannot delete an expired filter", s.expire(name))
		}
		// Left to itself, an idle Go program would keep this memory for minutes.
		if s.freedBytes.Load() >= minReleaseBytes {
			s.freedBytes.Store(0)
			debug.FreeOSMemory()
		}
		for _, f := range grown {
			s.logFailure("cannot write a filter's snapshot", s.snapshot(f))
		}
	}
}

func (s *Space) logFailure(message string, err error) {
	if err != nil && !errors.Is(err, errStopped) {
		s.log.Error(message, "error", err)
	}
}

// stopping keeps Close from waiting for the rest of a long job.
func (s *Space) stopping() bool {
	select {
	case <-s.stop:
		return true
	default:
		return false
	}
}

// startTimer has the background goroutine look at f when it expires.
func (s *Space) startTimer(f *Filter) {
	f.stopTimer()
	if f.meta.Expires == Never {
		return
	}
	delay := min(time.Until(f.meta.Expires.storeTime()), maxTimerDelay)
	if delay < -overdueDelay {
		delay = overdueDelay
	}
	name := f.name // the timer must not keep f alive
	f.timer = time.AfterFunc(delay, func() {
		s.expiryMu.Lock()
		defer s.expiryMu.Unlock()
		s.expiryQueue = append(s.expiryQueue, name)
		s.wakeBackground()
	})
}

func (f *Filter) stopTimer() {
	if f.timer != nil {
		f.timer.Stop()
		f.timer = nil
	}
}

// expire frees the memory and the records of a filter, if it has expired.
func (s *Space) expire(name string) error {
	if s.stopping() {
		return errStopped
	}
	if err := s.checkWritable(); err != nil {
		return err
	}
	t := s.NewTx()
	t.AwaitKeys(oneKey(name), Write)
	if f, ok := t.filters[name]; f.Expires.Passed(t.now) {
		t.dropFilter([]byte(name))
	} else if ok {
		s.startTimer(f.Filter)
	}
	t.unlock()
	return t.err
}

// snapshot saves a copy of f, so that its writers wait only while it is copied.
func (s *Space) snapshot(f *Filter) error {
	clone, w, logged := s.beginSnapshot(f)
	if clone == nil { // the filter has been deleted
		return nil
	}
	_, err := clone.WriteTo(w)
	if err == nil {
		err = w.flush()
	}

	s.releaseLock(s.requestLock(oneKey(f.name), true))
	defer s.mu.Unlock()
	// This happens after a failure too, so that the next attempt waits for more changes.
	f.queued = false
	f.loggedBytes -= logged
	saved := w.meta
	saved.Expires = f.meta.Expires
	if err == nil && s.filters.holds(f) {
		err = s.db.Transact(func(tx *kv.Tx) error {
			replaced := kv.Range{Start: saved.allRecords().Start, End: saved.liveRecords().Start}
			return errors.Join(saved.store(tx, f.name), tx.DeleteRange(replaced))
		})
	}
	if err != nil || !s.filters.holds(f) {
		parts := kv.Range{Start: saved.liveRecords().Start, End: dataKey(saved.ID, saved.Base+1, 0)}
		return errors.Join(err, s.db.DeleteRange(parts))
	}
	f.meta = saved
	s.maybeQueueSnapshot(f)
	return nil
}

// beginSnapshot returns a copy of f, a writer to save it to, and the size of the
// changes that it replaces.
func (s *Space) beginSnapshot(f *Filter) (clone io.WriterTo, w *partWriter, loggedBytes int64) {
	lock := s.requestLock(oneKey(f.name), false)
	defer s.mu.Unlock()
	defer s.releaseLock(lock)
	if !s.filters.holds(f) {
		return nil, nil, 0
	}
	if f.size() > quickCopyBytes {
		s.heldLocks = append(s.heldLocks, lock)
		s.mu.Unlock()
		defer s.mu.Lock()
	}
	if f.Bloom != nil {
		clone = f.Bloom.Clone()
	} else {
		clone = f.Cuckoo.Clone()
	}
	m := meta{Kind: f.meta.Kind, From: fromSnapshot, ID: f.meta.ID, Base: f.seq, Params: f.meta.Params}
	return clone, &partWriter{s: s, meta: m}, f.loggedBytes
}

// partWriter stores a stream as the parts of a snapshot, and counts them in meta.
type partWriter struct {
	s    *Space
	meta meta
	buf  []byte
}

func (w *partWriter) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, partBytes) {
		if len(w.buf)+len(piece) > partBytes {
			if err := w.flush(); err != nil {
				return 0, err
			}
		}
		w.buf = append(w.buf, piece...)
	}
	return len(p), nil
}

func (w *partWriter) flush() error {
	if w.s.stopping() {
		return errStopped
	}
	w.meta.Parts++
	w.meta.Bytes += uint64(len(w.buf))
	err := w.s.db.Put(dataKey(w.meta.ID, w.meta.Base, w.meta.Parts), w.buf)
	w.buf = w.buf[:0]
	return err
}
