package kv

import (
	"errors"

	"github.com/siftkv/siftkv/internal/levels"
)

// A lookup in a large store mostly waits for main memory: for the filter, then
// the index, then the block. This file asks for those early, so that the waits
// overlap. It changes no result, and no count of reads.

var errPaused = errors.New("the search has paused")

// ahead is what a lookup keeps for the sake of prefetching.
type ahead struct {
	lastRun   *levels.Run // if lastTable, which is in it, covers the key
	lastTable *levels.Table

	// With pause set, the search returns errPaused at the first filter that says
	// maybe. Run again, it goes on from there.
	pause    bool
	pausedAt *levels.Table // nil at a memtable
}

// find is run.Find, unless that has been asked already.
func (a *ahead) find(run *levels.Run, key []byte) (t *levels.Table, inRange bool) {
	if run == a.lastRun {
		return a.lastTable, true
	}
	return run.Find(key)
}

// prefetchLastFilter reports whether the last run has a table for the key. That
// run has nine keys in ten, so its filters are the least likely to be at hand.
func (l *lookup) prefetchLastFilter(v *view, key []byte) bool {
	if len(v.Runs) == 0 {
		return false
	}
	run := v.Runs[len(v.Runs)-1]
	t, inRange := run.Find(key)
	if inRange {
		l.lastRun, l.lastTable = run, t
		t.PrefetchFilter(&l.Query)
	}
	return inRange
}

// prefetchOne also bets that a lookup will end in the last run if the one before
// it on this core did. So a stream of absent keys never touches an index.
func (l *lookup) prefetchOne(v *view, key []byte) {
	if l.prefetchLastFilter(v, key) && l.counters.endedInLastRun.Load() {
		l.lastTable.PrefetchCached(key, &l.Query)
	}
}

// noteEnd records a finished search for prefetchOne.
func (l *lookup) noteEnd(v *view) {
	ended := l.buffer == len(v.buffers) && l.run == len(v.Runs)-1
	if ended != l.counters.endedInLastRun.Load() {
		l.counters.endedInLastRun.Store(ended)
	}
}

// prefetchMany takes each search past the filters that say no, and starts fetching
// what it will read next. Each pass needs what the one before asked for.
func prefetchMany(v *view, each []lookup, keys [][]byte) error {
	if len(keys) == 1 {
		return nil
	}
	for i, key := range keys {
		each[i].prefetchLastFilter(v, key)
	}
	for i, key := range keys {
		if err := each[i].advance(v, key); err != nil {
			return err
		}
	}
	for i, key := range keys {
		if l := &each[i]; l.pausedAt != nil {
			l.pausedAt.PrefetchBlock(key, &l.Query)
		} else if l.buffer < len(v.buffers) {
			v.buffers[l.buffer].ExpectEntry(key)
		}
	}
	for i := range each {
		each[i].PrefetchEntry()
	}
	return nil
}

// advance runs a search up to the first filter that says maybe.
func (l *lookup) advance(v *view, key []byte) error {
	l.pause = true
	_, err := l.search(v, nil, key)
	l.pause = false
	switch {
	case l.pausedAt != nil:
		return l.pausedAt.PrefetchIndex(key, &l.Query)
	case l.buffer < len(v.buffers):
		v.buffers[l.buffer].Expect(key)
	case l.run < len(v.Runs):
		return err
	}
	return nil
}
