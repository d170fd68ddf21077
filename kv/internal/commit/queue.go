package commit

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// A group takes no more batches once it has this many bytes.
	maxGroupBytes = 1 << 20
	// This many holders of a KeyLock may be queued at once. Only a sync is worth sharing among many.
	maxLockedWriters, maxSyncedLockedWriters = 16, 128
	// How long a leader waits for the last group's writers to come back.
	gatherTime = 40 * time.Microsecond
)

// queue is group commit. A writer that finds no commit under way leads one for
// all who are waiting, so that they share one log record and one sync.
type queue struct {
	commit     func(group []*request, size int64) error
	groupBytes int
	gathers    bool
	// Thousands of Updates wait here, so that a plain write has only a few ahead of it.
	lockedWriters chan struct{}

	mu        sync.Mutex // never held during I/O
	committed sync.Cond
	pending   []*request // in order; the group being committed is at the front
	leading   bool
	writers   int // how many were pending when the last group ended

	// Guarded by mu too, so that checking a batch's keys and queueing it are one step.
	keyLocks   map[string][]*KeyLock // for each key, its holder and then those who wait
	rangeLocks []*KeyLock            // in order of arrival
	unlocked   int                   // pending requests that hold no KeyLock on all their keys
	closed     bool
}

type request struct {
	Batch
	alone  func() error // if set, it runs in place of a group
	locked bool
	done   bool
	err    error
}

var requestPool = sync.Pool{New: func() any { return new(request) }}

func newQueue(commit func([]*request, int64) error, groupBytes int, syncs bool) *queue {
	lockedWriters := maxLockedWriters
	if syncs {
		lockedWriters = maxSyncedLockedWriters
	}
	q := &queue{
		commit: commit, groupBytes: groupBytes, gathers: syncs,
		lockedWriters: make(chan struct{}, lockedWriters), keyLocks: map[string][]*KeyLock{},
	}
	q.committed.L = &q.mu
	return q
}

// write returns once the request is done. The lock is one that the caller holds, or nil.
// Only a transaction's may leave out some of the batch's keys.
func (q *queue) write(b Batch, alone func() error, lock *KeyLock) error {
	if lock != nil && b.Reads == nil { // a transaction may yet wait for a lock
		q.lockedWriters <- struct{}{}
		defer func() { <-q.lockedWriters }()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if lock != nil && lock.released {
		lock = nil
	}
	locked := lock != nil && b.Reads == nil
	if !locked && q.mustWait(&b, lock) {
		if lock != nil {
			q.unlock(lock) // nobody waits for a lock while holding one
		}
		lock, locked = newKeyLock((&Batch{Data: b.Data, Single: b.Single}).Touched()), true
		q.lock(lock)
		defer q.unlock(lock)
	}
	r := requestPool.Get().(*request)
	*r = request{Batch: b, alone: alone, locked: locked}
	if !r.locked {
		q.unlocked++
	}
	q.pending = append(q.pending, r)
	for !r.done {
		if q.leading {
			q.committed.Wait()
		} else {
			q.lead()
		}
	}
	err := r.err
	*r = request{}
	requestPool.Put(r)
	return err
}

// lead commits one group. It unlocks q.mu meanwhile.
func (q *queue) lead() {
	q.leading = true
	if q.gathers && len(q.pending) < q.writers {
		// Without this pause, busy writers split into two groups that take turns.
		// The count ends it under a clock that stands still, such as that of testing/synctest.
		for start, spins := time.Now(), 0; len(q.pending) < q.writers && time.Since(start) < gatherTime && spins < 1000; spins++ {
			q.mu.Unlock()
			runtime.Gosched()
			q.mu.Lock()
		}
	}
	count, size := 1, q.pending[0].Size
	alone := q.pending[0].alone
	for ; alone == nil && count < len(q.pending) && q.pending[count].alone == nil && q.pending[count].Size <= q.groupBytes-size; count++ {
		size += q.pending[count].Size
	}
	group := q.pending[:count]

	q.mu.Unlock()
	var err error
	if alone != nil {
		err = alone()
	} else {
		err = q.commit(group, int64(size))
	}
	q.mu.Lock()

	for _, r := range group {
		r.done, r.err = true, cmp.Or(r.err, err)
		if !r.locked {
			q.unlocked--
		}
	}
	q.writers = len(q.pending)
	q.pending = slices.Delete(q.pending, 0, count)
	q.leading = false
	q.committed.Broadcast()
}
