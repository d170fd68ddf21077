package keyspace

import (
	"sync"
	"sync/atomic"
)

// watchOverheadBytes accounts for the memory of a watched key, besides its name.
const watchOverheadBytes = 320

// Watch learns whether any of a set of keys has changed. The zero value watches
// nothing. It belongs to one goroutine, which must call Clear when it is done.
//
// A transaction of the store could tell that too. But a client may watch for as long
// as it likes, and an open transaction keeps old values from being compacted.
type Watch struct {
	table       *watchTable
	keys        [][]byte
	bytes       int
	firstExpiry Time
	changed     atomic.Bool
}

// watchTable finds the watches on a key. It is safe for concurrent use.
type watchTable struct {
	size atomic.Int64 // of byKey, so that writers take mu only if something is watched

	mu    sync.Mutex
	byKey map[string]map[*Watch]bool // true if the key existed when the watch began
}

// Watch adds a key to w.
func (t *Tx) Watch(w *Watch, key []byte) error {
	s := t.s
	v, now := t.view, t.now
	if t.detached != nil { // the key may have changed since its snapshot
		s.mu.RLock()
		defer s.mu.RUnlock()
		v, now = s.db, clock()
	}
	e, err := s.filters.lookup(v, key, now)
	if err != nil {
		return err
	}
	table := &s.watches
	table.mu.Lock()
	defer table.mu.Unlock()
	watches := table.byKey[string(key)]
	if _, watched := watches[w]; watched {
		return nil
	}
	if watches == nil {
		watches = map[*Watch]bool{}
		table.byKey[string(key)] = watches
		table.size.Add(1)
	}
	watches[w] = e.Exists()
	w.table = table
	w.keys = append(w.keys, append([]byte{}, key...))
	w.bytes += WatchBytes(key)
	if e.Expires != Never && !w.firstExpiry.Passed(e.Expires) {
		w.firstExpiry = e.Expires
	}
	return nil
}

// WatchBytes returns the memory that watching a key takes.
func WatchBytes(key []byte) int { return 2*len(key) + watchOverheadBytes }

// Keys returns the watched keys.
func (w *Watch) Keys() [][]byte { return w.keys }

// Bytes returns the sum of their WatchBytes.
func (w *Watch) Bytes() int { return w.bytes }

// Changed reports whether a key has been written, or has expired, since it was added.
func (w *Watch) Changed() bool {
	return w.changed.Load() || w.firstExpiry != Never && w.firstExpiry.Passed(clock())
}

// Clear stops watching all keys.
func (w *Watch) Clear() {
	table := w.table
	if table == nil {
		return
	}
	table.mu.Lock()
	defer table.mu.Unlock()
	for _, key := range w.keys {
		watches := table.byKey[string(key)]
		delete(watches, w)
		if len(watches) == 0 {
			delete(table.byKey, string(key))
			table.size.Add(-1)
		}
	}
	*w = Watch{}
}

// touch tells the watches on a key that it has changed. A detached Tx does so only
// when it commits, since until then others see the old value.
func touch[K string | []byte](t *Tx, key K) {
	if d := t.detached; d != nil {
		if n := len(d.touched); n == 0 || d.touched[n-1] != string(key) {
			d.touched = append(d.touched, string(key))
		}
		return
	}
	table := &t.s.watches
	if table.size.Load() == 0 {
		return
	}
	table.mu.Lock()
	defer table.mu.Unlock()
	for w := range table.byKey[string(key)] {
		w.changed.Store(true)
	}
}

// touchAll is touch for every key that exists. A key that has been created since its
// watch began has been touched already.
func (t *Tx) touchAll() {
	if t.detached != nil {
		t.detached.touchedAll = true
		return
	}
	table := &t.s.watches
	table.mu.Lock()
	defer table.mu.Unlock()
	for _, watches := range table.byKey {
		for w, existed := range watches {
			if existed {
				w.changed.Store(true)
			}
		}
	}
}
