package keyspace

import (
	"errors"
	"io"
	"slices"

	"github.com/siftkv/siftkv/kv"
)

const (
	minLoggedBytes = 64 << 10
	// What a record's key and upkeep count for, beside its changes.
	recordCostBytes = 56

	sweepBatchKeys = 1024
)

var errStopped = errors.New("the keyspace is closing")

// considerSnapshot asks for one once the changes are as large as the filter, which
// bounds both the work of a restart and the bytes written for each add.
func (s *Space) considerSnapshot(f *Filter) {
	limit := f.chargedBytes
	if f.Bloom != nil { // replaying an add visits every layer
		limit /= int64(min(f.Bloom.Layers(), 4))
	}
	if !f.due && f.loggedBytes >= max(minLoggedBytes, limit) {
		f.due, s.due = true, append(s.due, f)
		s.wakeUpkeep()
	}
}

func (s *Space) wakeUpkeep() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// upkeep writes snapshots and deletes what they replace. It never syncs: a crash
// keeps a prefix of the store's writes, and every prefix of these is sound.
func (s *Space) upkeep() {
	defer close(s.done)
	for {
		select {
		case <-s.stop:
			return
		case <-s.wake:
		}
		s.mu.Lock()
		due := s.due
		s.due = nil
		s.mu.Unlock()
		for _, f := range due {
			s.report("writing a filter's snapshot", s.snapshot(f))
		}
		s.mu.Lock()
		garbage := s.garbage
		s.garbage = nil
		s.mu.Unlock()
		s.report("deleting old filter records", s.sweep(garbage))
	}
}

func (s *Space) report(what string, err error) {
	if err != nil && !errors.Is(err, errStopped) {
		s.log.Error(what+" failed", "error", err)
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

// snapshot saves a copy of f, so that writers wait only while it is copied.
func (s *Space) snapshot(f *Filter) error {
	var clone io.WriterTo
	s.mu.RLock()
	w, logged := partWriter{s: s, head: f.head}, f.loggedBytes
	w.head.From, w.head.Base, w.head.Parts, w.head.Bytes = fromSnapshot, f.seq, 0, 0
	if f.Bloom != nil {
		clone = f.Bloom.Clone()
	} else if f.Cuckoo != nil {
		clone = f.Cuckoo.Clone()
	}
	s.mu.RUnlock()
	if clone == nil { // it has been dropped
		return nil
	}
	_, err := clone.WriteTo(&w)
	if err == nil {
		err = w.flush()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	// After a failure too, so that the next attempt waits for as many changes again.
	f.due, f.loggedBytes = false, f.loggedBytes-logged
	if err != nil || s.filters[f.name] != f {
		return err
	}
	if err := s.db.Put(headKey(f.name), w.head.encode()); err != nil {
		return err
	}
	s.garbage = append(s.garbage, kv.Range{Start: f.head.live().Start, End: w.head.live().Start})
	f.head = w.head
	s.considerSnapshot(f)
	return nil
}

// partWriter writes a stream as a snapshot's parts, and counts them in head.
type partWriter struct {
	s     *Space
	head  head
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
	w.head.Parts++
	w.head.Bytes += uint64(len(w.buf))
	w.batch.Put(dataKey(w.head.ID, w.head.Base, w.head.Parts), w.buf)
	w.buf = w.buf[:0]
	return w.s.writeUnlessStopped(&w.batch)
}

// sweep deletes the data records in the ranges. The next Open finds any it leaves.
func (s *Space) sweep(ranges []kv.Range) error {
	var b kv.Batch
	for _, r := range ranges {
		it := s.db.NewIterator(r)
		for it.Next() {
			if b.Delete(it.Key()); b.Len() < sweepBatchKeys {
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
