package keyspace

import (
	"cmp"

	"github.com/siftkv/siftkv/kv"
)

// detachment is the state of a Tx that runs without the keyspace lock.
type detachment struct {
	snapshot    *kv.Snapshot
	lock        *keyLock // nil if the Tx reads only the snapshot
	err         error    // why it cannot run
	interrupted func() error
}

// Detach commits the writes so far, and prepares the Tx to run one long request
// without the keyspace lock. The request may use only the given keys, and Scan.
// Commit or Abort must follow. Any failure is reported by Read and Write.
//
// The Tx reads strings from a snapshot. If it writes, or reads the contents of a
// filter, it also locks its keys, and first waits for those who hold them.
// Interrupted returns the result of the given function.
func (t *Tx) Detach(keys [][]byte, access Access, interrupted func() error) {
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
	d.snapshot = s.db.NewSnapshot()
	t.seen = s.durable.committed.Load()
	t.detached = d
	t.pending = new(pending)
	t.filters = map[string]*Filter{}
	for _, key := range keys {
		if f := s.filters[string(key)]; f != nil {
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
// it aborts. The writes are durable only after End.
func (t *Tx) Commit() error {
	if t.detached.lock == nil {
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

// publishFilters shows other transactions the filters that this one has created,
// deleted or reloaded. It needs the keyspace lock held for writing.
func (t *Tx) publishFilters() {
	for _, f := range t.pending.dirty {
		if current := t.filters[f.name]; current != nil {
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
	_ = t.detached.snapshot.Close() // fails only the second time
	t.detached = nil
	t.filters = t.s.filters
	t.pending = &t.s.pending
}

// The methods below read from the snapshot or from the store. An interface in
// their place would make each callback of GetMany escape to the heap.

func (t *Tx) storeHas(key []byte) (bool, error) {
	if t.detached != nil {
		return t.detached.snapshot.Has(key)
	}
	return t.s.db.Has(key)
}

func (t *Tx) storeGet(dst, key []byte) ([]byte, error) {
	if t.detached != nil {
		return t.detached.snapshot.AppendValue(dst, key)
	}
	return t.s.db.AppendValue(dst, key)
}

func (t *Tx) storeGetMany(keys [][]byte, f func(int, []byte) bool) error {
	if t.detached != nil {
		return t.detached.snapshot.GetManyFunc(keys, f)
	}
	return t.s.db.GetManyFunc(keys, f)
}

func (t *Tx) storeIterator(r kv.Range) *kv.Iterator {
	if t.detached != nil {
		return t.detached.snapshot.NewIterator(r)
	}
	return t.s.db.NewIterator(r)
}
