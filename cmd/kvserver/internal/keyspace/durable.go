package keyspace

import (
	"sync"
	"sync/atomic"
)

// durability counts commits and syncs. A Tx whose commits are already synced then
// never waits for the sync of later ones.
type durability struct {
	committed, synced atomic.Uint64

	mu      sync.Mutex // guards syncing
	changed sync.Cond
	syncing bool
}

// awaitDurable returns once the first n commits are synced, unless syncing is off.
// After a failed sync the store fails all later ones, so no client sees those commits.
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
	d.syncing = false
	if err == nil {
		d.synced.Store(covered)
	}
	d.changed.Broadcast()
	return err
}
