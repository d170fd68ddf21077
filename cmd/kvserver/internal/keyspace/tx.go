package keyspace

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/siftkv/siftkv/kv"
)

// Access is what a request does with its keys. Each level includes those before it.
type Access int

// The levels of access.
const (
	NoAccess    Access = iota
	Read               // reads strings, and what kind of value a key holds
	ReadFilters        // also reads the contents of filters
	Write
)

// Tx is one goroutine's access to a Space. Call Read or Write, then any other
// methods, then End; after that the Tx can be used again. Other transactions, and
// a restart, see all of a request's writes or none. No result may be shown to a
// client until End has succeeded.
//
// Before it uses a key, a Tx that is not detached must check Conflicts. Keys and
// values given to a Tx must stay unchanged until End.
type Tx struct {
	s *Space

	// These are the Space's own, unless the Tx is detached.
	filters map[string]*Filter
	pending *pending

	reading, writing bool        // how it holds the keyspace lock
	detached         *detachment // nil unless it is detached
	seen             uint64      // the number of commits that it may have seen
	err              error       // of its first failed commit
}

// NewTx returns a Tx that has not begun.
func (s *Space) NewTx() *Tx { return &Tx{s: s, filters: s.filters, pending: &s.pending} }

// Read prepares the Tx to read, if it is not ready yet.
func (t *Tx) Read() error {
	if t.detached != nil {
		return t.detached.err
	}
	if !t.reading && !t.writing {
		t.s.mu.RLock()
		t.reading = true
	}
	return t.s.broken
}

// Write prepares the Tx to read and write, if it is not ready yet. Others may
// write between an earlier Read and this call.
func (t *Tx) Write() error {
	if t.detached != nil {
		return t.detached.err
	}
	if t.writing {
		return t.s.broken
	}
	if err := t.s.checkWritable(); err != nil {
		return err
	}
	t.unlock()
	t.s.mu.Lock()
	t.writing = true
	return t.s.broken
}

// checkWritable saves changing a filter when the change could only be rolled back.
func (s *Space) checkWritable() error { return s.db.Write(nil) }

// WritesFailing reports whether the last commit of any Tx failed, as on a full disk.
func (t *Tx) WritesFailing() bool { return t.s.writesFailing.Load() }

// PendingBytes returns the size of the uncommitted writes, not counting the items
// added to filters.
func (t *Tx) PendingBytes() int {
	if !t.writing {
		return 0
	}
	return t.pending.batch.Size()
}

// End commits, releases the keyspace lock, and waits until everything that the Tx
// wrote or read is durable. After an error its writes may or may not survive a
// restart.
func (t *Tx) End() error {
	t.unlock()
	seen, err := t.seen, t.err
	t.seen = 0
	t.err = nil
	if err != nil {
		return err
	}
	return t.s.awaitDurable(seen)
}

// unlock commits any writes and releases the keyspace lock, if the Tx holds it.
// It leaves the sync, and any error, for End.
func (t *Tx) unlock() {
	switch {
	case t.reading:
		t.seen = t.s.durable.committed.Load()
		t.reading = false
		t.s.mu.RUnlock()
	case t.writing:
		if err := t.commit(); err != nil {
			t.err = cmp.Or(t.err, err)
			t.s.broken = cmp.Or(t.s.broken, t.rollBack())
		}
		t.pending.reset()
		t.seen = t.s.durable.committed.Load()
		t.writing = false
		t.s.mu.Unlock()
	}
}

// commit writes what is pending as one batch, with the keyspace lock held for
// writing. Filters have changed already, but no other Tx has seen the changes, so
// after an error the caller can still roll them back.
func (t *Tx) commit() error {
	s, p := t.s, t.pending
	for _, f := range p.dirty {
		if len(f.changes) > 0 && t.filters[f.name] == f {
			p.batch.Put(dataKey(f.meta.ID, f.seq, 0), f.changes)
			f.loggedBytes += int64(len(f.changes)) + recordOverheadBytes
		}
		f.changes = nil
		f.dirty = false
	}
	if p.batch.Len() == 0 {
		return nil
	}
	err := s.db.Write(&p.batch)
	s.writesFailing.Store(err != nil)
	if err != nil {
		return err
	}
	s.durable.committed.Add(1)
	for _, f := range p.dirty {
		if t.filters[f.name] == f {
			s.maybeQueueSnapshot(f)
		} else {
			s.garbage = append(s.garbage, f.meta.liveRecords())
			s.wakeBackground()
		}
	}
	return nil
}

// rollBack reloads from the store each filter that the Tx has changed.
func (t *Tx) rollBack() (failure error) {
	names := map[string]bool{}
	for _, f := range t.pending.dirty {
		names[f.name] = true
	}
	data := t.s.db.NewIterator(kv.Prefix([]byte(dataPrefix)))
	for name := range names {
		if f := t.filters[name]; f != nil {
			t.unregister(f)
		}
		encoded, err := t.s.db.Get(metaKey(name))
		if err == nil {
			err = t.restore(name, encoded, data)
		}
		if err != nil && !errors.Is(err, kv.ErrNotFound) {
			failure = fmt.Errorf("a write could not be rolled back: %w", err)
		}
	}
	_ = data.Close() // restore has checked its error
	return failure
}

// Stats describes the store and the filters.
type Stats struct {
	Store                                kv.Stats
	NoSync                               bool
	Filters, FilterBytes, MaxFilterBytes int64
}

// Stats returns the statistics. It needs no Read, so it works when reads fail.
func (t *Tx) Stats() Stats {
	s := t.s
	if !t.reading && !t.writing {
		s.mu.RLock()
		defer s.mu.RUnlock()
	}
	return Stats{
		Store:          s.db.Stats(),
		NoSync:         s.noSync,
		Filters:        int64(len(s.filters)),
		FilterBytes:    s.filterBytes.Load(),
		MaxFilterBytes: s.maxFilterBytes,
	}
}
