package kv

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// A group takes no more batches once it has this many bytes.
	groupBytes = 1 << 20
	// How long a leader waits for the last group's writers to come back.
	gatherTime = 40 * time.Microsecond
)

// queue is group commit. A writer that finds no commit under way leads one for
// all who are waiting, so that they share one log record and one sync.
type queue struct {
	mu      sync.Mutex
	changed sync.Cond
	pending []*request // in order; the group being committed is at the front
	leading bool
	writers int             // how many were pending when the last group ended
	held    map[string]bool // the keys of Updates in progress
	blocked []*request      // those waiting for such keys, in order of arrival
}

type request struct {
	batch *Batch
	own   Batch // for a single write
	done  bool
	err   error
}

var requestPool = sync.Pool{New: func() any { return new(request) }}

func (r *request) release() {
	if cap(r.own.data) <= groupBytes {
		r.own.Reset()
		*r = request{own: r.own}
		requestPool.Put(r)
	}
}

// submit returns once r is committed or has failed. Unless it comes from the
// Update that holds its key, it first waits for Updates of any of its keys.
func (db *DB) submit(r *request, holder bool) error {
	q := &db.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if !holder && len(q.held) > 0 {
		q.waitWhile(r, func() bool { return r.touches(func(key []byte) bool { return q.held[string(key)] }) })
	}
	q.pending = append(q.pending, r)
	for !r.done {
		if q.leading {
			q.changed.Wait()
		} else {
			db.lead()
		}
	}
	return r.err
}

// lead commits one group. It lets go of the queue's lock meanwhile.
func (db *DB) lead() {
	q := &db.queue
	q.leading = true
	if !db.opts.NoSync && len(q.pending) < q.writers {
		// Without this pause, busy writers split into two groups that take turns.
		for start := time.Now(); len(q.pending) < q.writers && time.Since(start) < gatherTime; {
			q.mu.Unlock()
			runtime.Gosched()
			q.mu.Lock()
		}
	}
	count, size, limit := 1, q.pending[0].batch.size, int(min(groupBytes, db.opts.MemtableSize))
	for ; count < len(q.pending) && q.pending[count].batch.size <= limit-size; count++ {
		size += q.pending[count].batch.size
	}
	group := q.pending[:count]

	q.mu.Unlock()
	err := db.commit(group, int64(size))
	q.mu.Lock()

	for _, r := range group {
		r.done, r.err = true, err
	}
	q.writers, q.leading = len(q.pending), false
	q.pending = slices.Delete(q.pending, 0, count)
	q.changed.Broadcast()
}

func (r *request) touches(match func(key []byte) bool) bool {
	for e := range r.batch.entries {
		if match(e.Key) {
			return true
		}
	}
	return false
}

// waitWhile keeps r among the blocked for as long as blocks holds.
func (q *queue) waitWhile(r *request, blocks func() bool) {
	q.blocked = append(q.blocked, r)
	for blocks() {
		q.changed.Wait()
	}
	q.blocked = slices.DeleteFunc(q.blocked, func(other *request) bool { return other == r })
}

// hold keeps other writers off key. Those that came earlier go first, so that a
// loop of Updates cannot starve them.
func (q *queue) hold(key string) {
	ticket := &request{batch: &Batch{}}
	ticket.batch.Delete([]byte(key))
	touchesKey := func(r *request) bool { return r.touches(func(other []byte) bool { return string(other) == key }) }

	q.mu.Lock()
	defer q.mu.Unlock()
	q.waitWhile(ticket, func() bool {
		return q.held[key] || slices.ContainsFunc(q.blocked[:slices.Index(q.blocked, ticket)], touchesKey)
	})
	q.held[key] = true
	for slices.ContainsFunc(q.pending, touchesKey) {
		q.changed.Wait()
	}
}

func (q *queue) letGo(key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.held, key)
	q.changed.Broadcast()
}
