package commit

import (
	"bytes"
	"slices"
	"sync"

	"github.com/siftkv/siftkv/entry"
)

// KeyLock keeps other writers off some keys and at most one range. Locks are granted in
// order of arrival, and one waits for all its keys at once, so no two wait for each other.
type KeyLock struct {
	keys [][]byte     // sorted
	span *entry.Range // which has none of the keys

	blockers int        // earlier locks that it still waits for
	blocks   []*KeyLock // later locks that wait for it, apart from those in its keys' lines
	granted  sync.Cond
	released bool
}

// newKeyLock takes over the slices. For several ranges, it locks the smallest that holds them all.
func newKeyLock(keys [][]byte, ranges []entry.Range) *KeyLock {
	l := &KeyLock{}
	if len(ranges) > 0 {
		l.span = new(entry.Hull(ranges))
		keys = slices.DeleteFunc(keys, l.span.Contains)
	}
	slices.SortFunc(keys, bytes.Compare)
	l.keys = slices.CompactFunc(keys, bytes.Equal)
	return l
}

func (l *KeyLock) overlaps(r entry.Range) bool {
	return l.span != nil && l.span.Overlaps(r) || l.hasKeyIn(r)
}

func (l *KeyLock) hasKeyIn(r entry.Range) bool {
	i, _ := slices.BinarySearchFunc(l.keys, r.Start, bytes.Compare)
	return i < len(l.keys) && r.EndsAbove(l.keys[i])
}

// isWrittenBy reports whether a batch writes to any of the lock's keys.
func (l *KeyLock) isWrittenBy(b *Batch) bool {
	for e := range b.entries {
		found := false
		switch {
		case e.Kind == entry.DeleteRange:
			found = l.overlaps(e.RangeTombstone().Range)
		case l.span != nil && l.span.Contains(e.Key):
			found = true
		default:
			_, found = slices.BinarySearchFunc(l.keys, e.Key, bytes.Compare)
		}
		if found {
			return true
		}
	}
	return false
}

func (l *KeyLock) waitFor(earlier *KeyLock) {
	l.blockers++
	earlier.blocks = append(earlier.blocks, l)
}

// Lock returns once the caller is the only writer of some keys and ranges, or the store
// is closed. It keeps the slices.
func (q *queue) Lock(keys [][]byte, ranges []entry.Range) *KeyLock {
	l := newKeyLock(keys, ranges)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lock(l)
	// Writes that were queued before the keys were locked must land first.
	mustLand := func(r *request) bool { return !r.locked && l.isWrittenBy(&r.Batch) }
	for q.unlocked > 0 && slices.ContainsFunc(q.pending, mustLand) {
		q.committed.Wait()
	}
	return l
}

// Unlock undoes Lock. It may be called again, from any goroutine.
func (q *queue) Unlock(l *KeyLock) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.unlock(l)
}

func (q *queue) lock(l *KeyLock) {
	l.granted.L = &q.mu
	for _, key := range l.keys {
		line := q.keyLocks[string(key)]
		if len(line) > 0 {
			l.blockers++
		}
		q.keyLocks[string(key)] = append(line, l)
	}
	spanIsCovered := false // by a lock that it waits for, and which itself waits for the older ones
	for _, earlier := range slices.Backward(q.rangeLocks) {
		if l.hasKeyIn(*earlier.span) || !spanIsCovered && l.overlaps(*earlier.span) {
			l.waitFor(earlier)
			spanIsCovered = spanIsCovered || l.span != nil && earlier.span.Covers(*l.span)
		}
	}
	if l.span != nil {
		for key, line := range q.keyLocks {
			if l.span.Contains([]byte(key)) {
				l.waitFor(line[len(line)-1])
			}
		}
		q.rangeLocks = append(q.rangeLocks, l)
	}
	for l.blockers > 0 && !q.closed {
		l.granted.Wait()
	}
}

func (q *queue) unlock(l *KeyLock) {
	if l.released {
		return
	}
	l.released = true
	for _, key := range l.keys {
		if line := q.keyLocks[string(key)][1:]; len(line) > 0 {
			q.keyLocks[string(key)] = line
			line[0].unblock()
		} else {
			delete(q.keyLocks, string(key))
		}
	}
	if l.span != nil {
		i := slices.Index(q.rangeLocks, l)
		q.rangeLocks = slices.Delete(q.rangeLocks, i, i+1)
	}
	for _, later := range l.blocks {
		later.unblock()
	}
}

func (l *KeyLock) unblock() {
	if l.blockers--; l.blockers == 0 {
		l.granted.Signal()
	}
}

// FreeWaiters ends all waits for locks. Those writes then fail, as the store is closing.
func (q *queue) FreeWaiters() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for _, line := range q.keyLocks {
		for _, l := range line {
			l.granted.Signal()
		}
	}
	for _, l := range q.rangeLocks {
		l.granted.Signal()
	}
}

// mustWait reports whether a batch has to line up behind others' locks. A writer that holds
// one already gives way only to those that have been granted, as the rest may be waiting for it.
func (q *queue) mustWait(b *Batch, own *KeyLock) bool {
	if len(q.keyLocks)+len(q.rangeLocks) == 0 {
		return false
	}
	isAhead := func(other *KeyLock) bool { return own == nil || other != own && other.blockers == 0 }
	for e := range b.entries {
		if e.Kind != entry.DeleteRange {
			if line := q.keyLocks[string(e.Key)]; line != nil && isAhead(line[0]) {
				return true
			}
			continue
		}
		for key, line := range q.keyLocks {
			if e.RangeTombstone().Contains([]byte(key)) && isAhead(line[0]) {
				return true
			}
		}
	}
	return slices.ContainsFunc(q.rangeLocks, func(other *KeyLock) bool { return isAhead(other) && other.isWrittenBy(b) })
}

// Touched returns what a batch writes and, if it is a transaction's, has read.
func (b *Batch) Touched() (keys [][]byte, ranges []entry.Range) {
	for e := range b.entries {
		if e.Kind == entry.DeleteRange {
			ranges = append(ranges, e.RangeTombstone().Range)
		} else {
			keys = append(keys, e.Key)
		}
	}
	if b.Reads != nil {
		keys, ranges = append(keys, b.Reads.keys...), append(ranges, b.Reads.ranges...)
	}
	return keys, ranges
}
