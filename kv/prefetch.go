package kv

import "github.com/siftkv/siftkv/internal/levels"

// A lookup in a large store mostly waits for main memory: for the filter, then
// the index, then the block. This file asks for those early, so that the waits
// overlap. It changes no result, and no count of reads.

// ahead is what a lookup keeps for the sake of prefetching.
type ahead struct {
	lastRun   *levels.Run // if lastTable, which is in it, covers the key
	lastTable *levels.Table
	endedIn   *levels.Run // the run that had the key
}

// find is run.Find, which it spares for the last run's table.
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
func (l *lookup) noteEnd() {
	ended := l.endedIn != nil && l.endedIn == l.lastRun
	if ended != l.counters.endedInLastRun.Load() {
		l.counters.endedInLastRun.Store(ended)
	}
}

// expectedLookup is one of many, and where it is likely to end.
type expectedLookup struct {
	lookup
	buffer *buffer
	table  *levels.Table
	err    error // from loading a filter or an index, for when the key's turn comes
}

// prefetchMany starts fetching what each search will read. Each pass needs what
// the one before asked for.
func prefetchMany(v *view, each []expectedLookup, keys [][]byte) {
	for i, key := range keys {
		each[i].prefetchLastFilter(v, key)
	}
	for i, key := range keys {
		each[i].err = each[i].expect(v, key)
	}
	for i, key := range keys {
		if l := &each[i]; l.table != nil {
			l.table.PrefetchBlock(key, &l.Query)
		} else if l.buffer != nil {
			l.buffer.PrefetchEntry(key)
		}
	}
	for i := range each {
		each[i].PrefetchEntry()
	}
}

// expect finds the first memtable or table whose filter says maybe, and starts
// fetching the key's part of its index.
func (l *expectedLookup) expect(v *view, key []byte) error {
	for _, b := range v.buffers {
		if b.MayContain(l.Hash) {
			l.buffer = b
			b.PrefetchSlot(key)
			return nil
		}
	}
	for _, run := range v.Runs {
		t, inRange := l.find(run, key)
		if !inRange {
			continue
		}
		if maybe, err := l.askFilter(t); err != nil {
			return err
		} else if maybe {
			l.table = t
			return t.PrefetchIndex(key, &l.Query)
		}
	}
	return nil
}
