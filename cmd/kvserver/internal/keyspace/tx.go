package keyspace

import (
	"errors"
	"fmt"

	"github.com/siftkv/siftkv/kv"
)

// Tx is one goroutine's access to a Space: Read or Write, any calls, then End,
// and so on again. Others see all of its writes or none, and so does a restart.
// Nothing that it returns may be shown to a client until End has succeeded.
//
// Keys and values given to it must stay unchanged until End.
type Tx struct {
	s                *Space
	reading, writing bool
	seen             uint64 // the commits that it may have seen
}

// NewTx returns a Tx that has not begun.
func (s *Space) NewTx() *Tx { return &Tx{s: s} }

// Read makes the Tx ready to read, if it is not yet.
func (t *Tx) Read() error {
	if !t.reading && !t.writing {
		t.s.mu.RLock()
		t.reading = true
	}
	return t.s.broken
}

// Write makes the Tx ready to read and write, if it is not yet. Others may write
// between an earlier Read and this.
func (t *Tx) Write() error {
	if t.writing {
		return t.s.broken
	}
	// Asking first spares filters a change that would only be rolled back.
	if err := t.s.db.Write(nil); err != nil {
		return err
	}
	t.endRead()
	t.s.mu.Lock()
	t.writing = true
	return t.s.broken
}

// PendingBytes returns the size of the writes that End will commit, apart from
// the items of filters.
func (t *Tx) PendingBytes() int {
	if !t.writing {
		return 0
	}
	return t.s.pending.batch.Size()
}

// End commits, lets others in, and waits until all that the Tx wrote or read is
// durable. After an error its writes may or may not outlast a restart.
func (t *Tx) End() error {
	var err error
	if t.endRead(); t.writing {
		err = t.s.commit()
		t.seen, t.writing = t.s.durable.committed.Load(), false
		t.s.mu.Unlock()
	}
	seen := t.seen
	if t.seen = 0; err != nil {
		return err
	}
	return t.s.awaitDurable(seen)
}

func (t *Tx) endRead() {
	if t.reading {
		t.seen, t.reading = t.s.durable.committed.Load(), false
		t.s.mu.RUnlock()
	}
}

// commit writes what is pending as one batch. Filters have changed already, but
// under the lock, so nobody has seen that if it has to be undone.
func (s *Space) commit() error {
	p := &s.pending
	defer p.reset()
	for _, f := range p.touched {
		if len(f.changes) > 0 && s.filters[f.name] == f {
			p.batch.Put(dataKey(f.head.ID, f.seq, 0), f.changes)
			f.loggedBytes += int64(len(f.changes)) + recordCostBytes
		}
		f.changes, f.touched = nil, false
	}
	if p.batch.Len() == 0 {
		return nil
	}
	if err := s.db.Write(&p.batch); err != nil {
		s.rollBack()
		return err
	}
	s.durable.committed.Add(1)
	for _, f := range p.touched {
		if s.filters[f.name] == f {
			s.considerSnapshot(f)
		} else {
			s.garbage = append(s.garbage, f.head.live())
			s.wakeUpkeep()
		}
	}
	return nil
}

// rollBack makes the touched filters what the store says that they are.
func (s *Space) rollBack() {
	names := map[string]bool{}
	for _, f := range s.pending.touched {
		names[f.name] = true
	}
	data := s.db.NewIterator(kv.Prefix([]byte(dataPrefix)))
	for name := range names {
		if f := s.filters[name]; f != nil {
			s.forget(f)
		}
		encoded, err := s.db.Get(headKey(name))
		if err == nil {
			err = s.restore(name, encoded, data)
		}
		if err != nil && !errors.Is(err, kv.ErrNotFound) {
			s.broken = fmt.Errorf("a write failed, and could not be undone: %w", err)
		}
	}
	_ = data.Close() // restore has checked its error
}

// Stats describes the store and the filters.
type Stats struct {
	Store                                kv.Stats
	NoSync                               bool
	Filters, FilterBytes, MaxFilterBytes int64
}

// Stats returns the statistics. It needs no Read, so it works when reads fail.
func (t *Tx) Stats() Stats {
	if !t.reading && !t.writing {
		t.s.mu.RLock()
		defer t.s.mu.RUnlock()
	}
	return Stats{t.s.db.Stats(), t.s.noSync, int64(len(t.s.filters)), t.s.filterBytes, t.s.maxFilterBytes}
}
