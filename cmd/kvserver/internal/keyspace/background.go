package keyspace

import (
	"errors"
	"io"
	"slices"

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

	deleteBatchKeys = 1024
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

// runBackground writes snapshots and deletes the records that they replace. It never
// syncs: a crash keeps a prefix of the store's writes, and every prefix is consistent.
func (s *Space) runBackground() {
	defer close(s.done)
	for {
		select {
		case <-s.stop:
			return
		case <-s.wake:
		}
		s.mu.Lock()
		queue := s.snapshotQueue
		s.snapshotQueue = nil
		s.mu.Unlock()
		for _, f := range queue {
			s.logFailure("cannot write a filter's snapshot", s.snapshot(f))
		}
		s.mu.Lock()
		garbage := s.garbage
		s.garbage = nil
		s.mu.Unlock()
		s.logFailure("cannot delete old filter records", s.deleteRecords(garbage))
	}
}

func (s *Space) logFailure(message string, err error) {
	if err != nil && !errors.Is(err, errStopped) {
		s.log.Error(message, "error", err)
	}
}

// writeUnlessStopped keeps Close from waiting for the rest of a long job.
func (s *Space) writeUnlessStopped(b *kv.Batch) error {
	defer b.Reset()
	select {
	case <-s.stop:
		return errStopped
	default:
		return s.db.Write(b)
	}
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

	s.releaseLock(s.requestLock([][]byte{[]byte(f.name)}, true))
	defer s.mu.Unlock()
	// This happens after a failure too, so that the next attempt waits for more changes.
	f.queued = false
	f.loggedBytes -= logged
	if err != nil || s.filters[f.name] != f {
		return err
	}
	if err := s.db.Put(metaKey(f.name), w.meta.encode()); err != nil {
		return err
	}
	s.garbage = append(s.garbage, kv.Range{Start: f.meta.liveRecords().Start, End: w.meta.liveRecords().Start})
	// Detached readers may be reading f.meta.Kind, so f.meta is not replaced whole.
	f.meta.From = w.meta.From
	f.meta.Base = w.meta.Base
	f.meta.Parts = w.meta.Parts
	f.meta.Bytes = w.meta.Bytes
	s.maybeQueueSnapshot(f)
	return nil
}

// beginSnapshot returns a copy of f, a writer to save it to, and the size of the
// changes that it replaces.
func (s *Space) beginSnapshot(f *Filter) (clone io.WriterTo, w *partWriter, loggedBytes int64) {
	lock := s.requestLock([][]byte{[]byte(f.name)}, false)
	defer s.mu.Unlock()
	defer s.releaseLock(lock)
	if f.size() > quickCopyBytes {
		s.heldLocks = append(s.heldLocks, lock)
		s.mu.Unlock()
		defer s.mu.Lock()
	}
	if f.Bloom != nil {
		clone = f.Bloom.Clone()
	} else if f.Cuckoo != nil {
		clone = f.Cuckoo.Clone()
	}
	m := meta{Kind: f.meta.Kind, From: fromSnapshot, ID: f.meta.ID, Base: f.seq, Params: f.meta.Params}
	return clone, &partWriter{s: s, meta: m}, f.loggedBytes
}

// partWriter stores a stream as the parts of a snapshot, and counts them in meta.
type partWriter struct {
	s     *Space
	meta  meta
	buf   []byte
	batch kv.Batch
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
	w.meta.Parts++
	w.meta.Bytes += uint64(len(w.buf))
	w.batch.Put(dataKey(w.meta.ID, w.meta.Base, w.meta.Parts), w.buf)
	w.buf = w.buf[:0]
	return w.s.writeUnlessStopped(&w.batch)
}

// deleteRecords deletes the data records in the ranges. The next Open finds any
// that it leaves.
func (s *Space) deleteRecords(ranges []kv.Range) error {
	var b kv.Batch
	for _, r := range ranges {
		it := s.db.NewIterator(r)
		for it.Next() {
			b.Delete(it.Key())
			if b.Len() < deleteBatchKeys {
				continue
			}
			if err := s.writeUnlessStopped(&b); err != nil {
				return errors.Join(err, it.Close())
			}
		}
		if err := it.Close(); err != nil {
			return err
		}
	}
	if b.Len() == 0 {
		return nil
	}
	return s.writeUnlessStopped(&b)
}
