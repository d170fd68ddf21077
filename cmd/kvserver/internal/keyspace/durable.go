package keyspace

import (
	"sync"
	"sync/atomic"
)

// durability counts commits, so that a Tx whose commits are synced already never
// waits behind the sync of later ones.
type durability struct {
	committed, synced atomic.Uint64

	mu      sync.Mutex
	changed sync.Cond
	syncing bool
}

// awaitDurable returns once the first n commits are as durable as promised. After
// a failed sync the store fails all later ones, so those commits are never shown.
func (s *Space) awaitDurable(n uint64) error {
	d := &s.durable
	if s.noSync || d.synced.Load() >= n {
		return nil
	}
	d.mu.Lock()
	for d.syncing && d.synced.Load() < n {
		d.changed.Wait()
	}
	if d.synced.Load() >= n {
		d.mu.Unlock()
		return nil
	}
	d.syncing = true
	d.mu.Unlock()

	covered := d.committed.Load()
	err := s.db.Sync()

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.syncing = false; err == nil {
		d.synced.Store(covered)
	}
	d.changed.Broadcast()
	return err
}
