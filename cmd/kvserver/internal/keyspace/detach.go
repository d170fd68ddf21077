package keyspace

import (
	"cmp"
	"maps"
)

// detachment is the state of a Tx that runs without the keyspace lock.
type detachment struct {
	lock        *keyLock // nil if the Tx reads only its snapshot
	err         error    // why it cannot run
	interrupted func() error

	// What to tell watches and the row cache after the commit.
	touched    []string
	touchedAll bool
}

// Detach commits the writes so far, and prepares the Tx to run one long request
// without the keyspace lock. The request may use only the given keys and, if it
// does not write, Walk. Commit or Abort must follow.
// Any failure is reported by Read and Write.
//
// The Tx reads strings from a snapshot. If it writes, or reads the contents of a
// filter, it also locks its keys, and first waits for those who hold them.
// Interrupted returns the result of the given function.
func (t *Tx) Detach(keys Keys, access Access, interrupted func() error) {
	t.unlock()
	s := t.s
	d := &detachment{interrupted: interrupted}
	if access == Write {
		d.err = s.checkWritable()
	}
	if access >= ReadFilters {
		d.lock = s.requestLock(keys, access == Write)
		defer s.mu.Unlock()
		s.heldLocks = append(s.heldLocks, d.lock)
	} else {
		s.mu.RLock()
		defer s.mu.RUnlock()
	}
	d.err = cmp.Or(d.err, s.broken)
	t.openView(access)
	t.seen = s.durable.committed.Load()
	t.detached = d
	t.filters = filterMap{}
	if keys.All {
		maps.Copy(t.filters, s.filters)
	}
	for _, key := range keys.Names {
		if f, ok := s.filters[string(key)]; ok {
			t.filters[f.name] = f
		}
	}
}

// Interrupted returns an error if a detached Tx should stop its work and Abort.
// Loops over keys or items call it regularly.
func (t *Tx) Interrupted() error {
	if t.detached == nil {
		return nil
	}
	return t.detached.interrupted()
}

// Commit applies the writes of a detached Tx and unlocks its keys. If that fails,
// it aborts, and after kv.ErrConflict the request may run again. The writes are durable
// only after End.
func (t *Tx) Commit() error {
	d := t.detached
	if d.lock == nil {
		t.reattach()
		return nil
	}
	t.s.mu.Lock()
	if err := t.commit(); err != nil {
		t.s.mu.Unlock() // rolling back a large filter takes long
		t.Abort()
		return err
	}
	defer t.s.mu.Unlock()
	t.seen = t.s.durable.committed.Load()
	t.publishFilters()
	t.reattach()
	for _, key := range d.touched {
		t.s.rows.forget([]byte(key))
		touch(t, key)
	}
	t.s.rows.settle()
	if d.touchedAll {
		t.s.rows.clear()
		t.touchAll()
	}
	return nil
}

// Abort discards the writes of a detached Tx and unlocks its keys.
func (t *Tx) Abort() {
	err := t.rollBack()
	t.s.mu.Lock()
	defer t.s.mu.Unlock()
	t.s.broken = cmp.Or(t.s.broken, err)
	t.publishFilters()
	t.reattach()
}

// publishFilters shows other transactions the filters that this one has changed,
// deleted or reloaded. It needs the keyspace lock held for writing.
func (t *Tx) publishFilters() {
	if t.replaced != nil {
		t.s.filters = t.filters
		return
	}
	for _, f := range t.dirty {
		if current, ok := t.filters[f.name]; ok {
			t.s.filters[f.name] = current
		} else {
			delete(t.s.filters, f.name)
		}
	}
}

// reattach ends the detached state. If the Tx has a key lock, it needs the keyspace
// lock held for writing.
func (t *Tx) reattach() {
	if lock := t.detached.lock; lock != nil {
		t.s.releaseLock(lock)
	}
	t.closeView()
	t.detached = nil
}
