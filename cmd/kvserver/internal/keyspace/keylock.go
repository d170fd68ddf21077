package keyspace

import "slices"

// Keys are the keys that a request uses.
type Keys struct {
	Names [][]byte
	All   bool // it may use any key
}

func oneKey(name string) Keys { return Keys{Names: [][]byte{[]byte(name)}} }

// keyLock is a shared or exclusive lock on a set of keys. Locks are granted in the
// order of their requests, and each covers all that its owner needs, so there is
// neither starvation nor deadlock.
type keyLock struct {
	keys      map[string]bool
	all       bool
	exclusive bool
	released  chan struct{}
}

func (l *keyLock) conflictsWith(other *keyLock) bool {
	if !l.exclusive && !other.exclusive {
		return false
	}
	if l.all || other.all {
		return true
	}
	fewer, more := l.keys, other.keys
	if len(fewer) > len(more) {
		fewer, more = more, fewer
	}
	for key := range fewer {
		if more[key] {
			return true
		}
	}
	return false
}

// requestLock waits until all earlier conflicting locks are released, and returns
// with s.mu held for writing. A caller that is going to release s.mu before the
// key lock must add the key lock to s.heldLocks.
func (s *Space) requestLock(keys Keys, exclusive bool) *keyLock {
	l := &keyLock{keys: make(map[string]bool, len(keys.Names)), all: keys.All, exclusive: exclusive, released: make(chan struct{})}
	for _, key := range keys.Names {
		l.keys[string(key)] = true
	}
	s.mu.Lock()
	earlier := slices.Clone(s.lockQueue)
	s.lockQueue = append(s.lockQueue, l)
	if len(earlier) == 0 {
		return l
	}
	s.mu.Unlock()
	for _, other := range earlier {
		if l.conflictsWith(other) {
			<-other.released
		}
	}
	s.mu.Lock()
	return l
}

// releaseLock needs s.mu held for writing.
func (s *Space) releaseLock(l *keyLock) {
	isThis := func(other *keyLock) bool { return other == l }
	s.lockQueue = slices.DeleteFunc(s.lockQueue, isThis)
	s.heldLocks = slices.DeleteFunc(s.heldLocks, isThis)
	close(l.released)
}

// AnyKeyLocked reports whether Conflicts could return true. It follows Read or Write.
func (t *Tx) AnyKeyLocked() bool { return len(t.s.heldLocks) > 0 }

// Conflicts reports whether the Tx must call AwaitKeys before it uses the keys.
// It follows Read or Write. Reading a string never conflicts, because a detached
// Tx keeps its writes to itself until it commits.
func (t *Tx) Conflicts(keys Keys, access Access) bool {
	for _, l := range t.s.heldLocks {
		conflicts := access == Write || access == ReadFilters && l.exclusive
		isLocked := func(key []byte) bool { return l.keys[string(key)] }
		if conflicts && (l.all || keys.All || slices.ContainsFunc(keys.Names, isLocked)) {
			return true
		}
	}
	return false
}

// AwaitKeys commits the writes so far and waits until the keys are free. They then
// stay free until the Tx releases the keyspace lock.
func (t *Tx) AwaitKeys(keys Keys, access Access) {
	t.unlock()
	t.s.releaseLock(t.s.requestLock(keys, access == Write))
	t.writing = true
	t.openView(Write)
}
