package keyspace

import (
	"cmp"
	"errors"
	"fmt"
	"time"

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

// writeOverheadBytes is what the store counts for a write, besides its key and value.
const writeOverheadBytes = 20

// view is what a kv.DB, a kv.Snapshot and a kv.Tx can all do.
type view interface {
	AppendValue(dst, key []byte) ([]byte, error)
	AppendValueAndExpiry(dst, key []byte) ([]byte, time.Time, error)
	Expiry(key []byte) (time.Time, error)
	GetManyWithExpiry(keys [][]byte, f func(i int, value []byte, expires time.Time) bool) error
	NewIterator(r kv.Range) *kv.Iterator
	Close() error
}

// Tx is one goroutine's access to a Space. Call Read or Write, then any other
// methods, then End; after that the Tx can be used again. Other transactions, and
// a restart, see all of a request's writes or none. No result may be shown to a
// client until End has succeeded.
//
// Before it uses a key, a Tx that is not detached must check Conflicts.
type Tx struct {
	s *Space

	filters filterMap // the Space's own, unless the Tx is detached
	view    view      // a snapshot, or else writes
	now     Time      // when the view was opened
	found   found     // until the next write
	hasRead bool      // since the last write, so the next write is most likely to the key that was read

	hashes  []uint32 // scratch space for visitStrings
	missing []int    // likewise

	writes       *kv.Tx
	pendingBytes int
	writeErr     error       // of the first write that the store refused
	dirty        []*Filter   // created, changed or deleted
	replaced     []filterMap // what filters was before each DeleteAll

	reading, writing bool        // how it holds the keyspace lock
	detached         *detachment // nil unless it is detached
	seen             uint64      // the number of commits that it may have seen
	err              error       // of its first failed commit
}

// NewTx returns a Tx that has not begun.
func (s *Space) NewTx() *Tx { return &Tx{s: s} }

// Read prepares the Tx to read, if it is not ready yet.
func (t *Tx) Read() error {
	if t.detached != nil {
		return t.detached.err
	}
	if !t.reading && !t.writing {
		t.s.mu.RLock()
		t.reading = true
		t.openView(Read)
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
	t.openView(Write)
	return t.s.broken
}

// openView needs the keyspace lock, so that the view agrees with the filters.
func (t *Tx) openView(access Access) {
	if access == Write {
		t.writes = t.s.db.Begin()
		t.view = t.writes
	} else {
		t.view = t.s.db.NewSnapshot()
	}
	t.filters = t.s.filters
	// The store has read the clock already, so it takes no later expiry for a past one.
	t.now = clock()
}

// closeView discards whatever has not been committed.
func (t *Tx) closeView() {
	_ = t.view.Close() // fails only if it has been committed
	t.view = nil
	t.found = found{}
	t.filters = nil
	t.replaced = nil
	t.writes = nil
	t.pendingBytes = 0
	t.writeErr = nil
	clear(t.dirty)
	t.dirty = t.dirty[:0]
}

// Now returns the time that the Tx sees. It stands still during a request.
func (t *Tx) Now() Time { return t.now }

func (t *Tx) put(key, value []byte, expires Time) {
	if t.hasRead && !isReserved(key) {
		t.rows().replace(t.found.rowOf(key), key, value, expires)
	} else {
		t.rows().forget(key)
	}
	t.wrote(len(key)+len(value), t.writes.PutUntil(key, value, expires.storeTime()))
}

func (t *Tx) delete(key []byte) {
	t.rows().forget(key)
	t.wrote(len(key), t.writes.Delete(key))
}

func (t *Tx) deleteRange(r kv.Range) { t.wrote(len(r.Start)+len(r.End), t.writes.DeleteRange(r)) }

// wrote leaves an error for the commit, so that no request is half applied.
func (t *Tx) wrote(bytes int, err error) {
	t.found, t.hasRead = found{}, false
	if err == nil {
		t.pendingBytes += bytes + writeOverheadBytes
	} else if t.writeErr == nil {
		t.writeErr = err
	}
}

func (t *Tx) markDirty(f *Filter) {
	if !f.dirty {
		f.dirty = true
		t.dirty = append(t.dirty, f)
	}
}

// checkWritable saves changing a filter when the change could only be rolled back.
func (s *Space) checkWritable() error { return s.db.Write(nil) }

// WritesFailing reports whether the last commit of any Tx failed, as on a full disk.
func (t *Tx) WritesFailing() bool { return t.s.writesFailing.Load() }

// PendingBytes returns the size of the uncommitted writes, not counting the items
// added to filters.
func (t *Tx) PendingBytes() int { return t.pendingBytes }

// End commits, releases the keyspace lock, and waits until everything that the Tx
// wrote or read is durable. After an error its writes may or may not survive a
// restart.
func (t *Tx) End() error {
	t.unlock()
	if rows := t.s.rows; rows.needsClearing.Load() {
		t.s.mu.Lock()
		rows.clear()
		t.s.mu.Unlock()
	}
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
		t.closeView()
		t.seen = t.s.durable.committed.Load()
		t.reading = false
		t.s.mu.RUnlock()
	case t.writing:
		if err := t.commit(); err != nil {
			t.err = cmp.Or(t.err, err)
			t.s.rows.clear() // it has the writes that failed
			t.s.broken = cmp.Or(t.s.broken, t.rollBack())
		}
		t.s.rows.settle()
		t.closeView()
		t.seen = t.s.durable.committed.Load()
		t.writing = false
		t.s.mu.Unlock()
	}
}

// commit applies the writes, with the keyspace lock held for
// writing. Filters have changed already, but no other Tx has seen the changes, so
// after an error the caller can still roll them back.
func (t *Tx) commit() error {
	s := t.s
	for _, f := range t.dirty {
		if len(f.changes) > 0 && t.filters.holds(f) {
			t.put(dataKey(f.meta.ID, f.seq, 0), f.changes, Never)
			f.loggedBytes += int64(len(f.changes)) + recordOverheadBytes
		}
		f.changes = nil
		f.dirty = false
	}
	if t.writeErr != nil || t.pendingBytes == 0 {
		return t.writeErr
	}
	err := t.writes.Commit()
	s.writesFailing.Store(err != nil && !errors.Is(err, kv.ErrConflict))
	if err != nil {
		return err
	}
	s.durable.committed.Add(1)
	for _, f := range t.dirty {
		if t.filters.holds(f) {
			s.maybeQueueSnapshot(f)
		}
	}
	return nil
}

// rollBack reloads from the store each filter that the Tx has changed.
func (t *Tx) rollBack() (failure error) {
	names := map[string]bool{}
	for _, f := range t.dirty {
		names[f.name] = true
	}
	for _, filters := range t.replaced {
		for name := range filters {
			names[name] = true
		}
	}
	data := t.s.db.NewIterator(kv.Prefix([]byte(dataPrefix)))
	for name := range names {
		if f, ok := t.filters[name]; ok {
			t.unregister(f.Filter)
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
