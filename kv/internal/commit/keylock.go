package commit

import (
	"slices"
	"sync"
)

// KeyLock keeps other writers off some keys. Locks are granted in order of arrival,
// and one joins the lines for all its keys at once, so no two wait for each other.
type KeyLock struct {
	keys     []string // sorted
	blockers int      // lines in which it is not yet first
	granted  sync.Cond
}

// Lock returns once the caller is the only writer of key, or the store is closed.
func (q *queue) Lock(key []byte) *KeyLock {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lock([]string{string(key)})
	// Writes that were queued before the key was locked must land first.
	mustLand := func(r *request) bool {
		return !r.locked && r.hasKey(func(other []byte) bool { return string(other) == l.keys[0] })
	}
	for q.unlocked > 0 && slices.ContainsFunc(q.pending, mustLand) {
		q.committed.Wait()
	}
	return l
}

// Unlock undoes Lock.
func (q *queue) Unlock(l *KeyLock) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.unlock(l)
}

func (q *queue) lock(keys []string) *KeyLock {
	l := &KeyLock{keys: keys, granted: sync.Cond{L: &q.mu}}
	for _, key := range keys {
		if len(q.keyLocks[key]) > 0 {
			l.blockers++
		}
		q.keyLocks[key] = append(q.keyLocks[key], l)
	}
	for l.blockers > 0 && !q.closed {
		l.granted.Wait()
	}
	return l
}

func (q *queue) unlock(l *KeyLock) {
	for _, key := range l.keys {
		line := q.keyLocks[key][1:]
		if len(line) == 0 {
			delete(q.keyLocks, key)
			continue
		}
		q.keyLocks[key] = line
		line[0].blockers--
		line[0].granted.Signal()
	}
}

// closeKeyLocks frees all who wait. Their writes then fail, as the store is closing.
func (q *queue) closeKeyLocks() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for _, line := range q.keyLocks {
		for _, l := range line {
			l.granted.Signal()
		}
	}
}

func (q *queue) isLocked(key []byte) bool { return q.keyLocks[string(key)] != nil }

func (b Batch) hasKey(match func(key []byte) bool) bool {
	for e := range b.entries {
		if match(e.Key) {
			return true
		}
	}
	return false
}

func (b Batch) keys() (keys []string) {
	for e := range b.entries {
		keys = append(keys, string(e.Key))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
