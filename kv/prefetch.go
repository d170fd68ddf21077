package kv

import "github.com/siftkv/siftkv/kv/internal/version"

// A lookup in a large store mostly waits for main memory: for the filter, then
// the index, then the block. This file asks for those early, so that the waits
// overlap. It changes no result, and no count of reads.

// prefetch fetches the key's part of the last run's filter. If the lookup before
// it on this core ended in the last run, it fetches the index and the cached block
// as well. So a stream of absent keys never touches an index.
func (l *lookup) prefetch(v *version.Version, key []byte) {
	l.prefetchFilters(v, key, 512<<10)
	if l.prefetched.InRange && l.counters.endedInLastRun.Load() {
		l.prefetched.Table.PrefetchCached(key, &l.Query)
	}
}

// prefetchFilters takes the last run, which usually has nine keys in ten, and any other whose
// filters have more than minBytes. Smaller ones are likely to be in the processor's cache.
func (l *lookup) prefetchFilters(v *version.Version, key []byte, minBytes int64) {
	if len(v.Runs) == 0 {
		return
	}
	l.prefetched = v.Runs[len(v.Runs)-1].Find(key)
	if l.prefetched.InRange {
		l.prefetched.Table.PrefetchFilter(&l.Query)
	}
	for _, run := range v.Runs[:len(v.Runs)-1] {
		if run.FilterBytes > minBytes {
			run.Find(key).Table.PrefetchFilter(&l.Query)
		}
	}
}

// predict notes where a lookup ended, for the next one's prefetch.
func (l *lookup) predict() {
	if ended := l.endedIn == l.prefetched.Run; ended != l.counters.endedInLastRun.Load() {
		l.counters.endedInLastRun.Store(ended)
	}
}

// batchedLookup is one lookup of a GetMany, and where it is likely to end.
type batchedLookup struct {
	lookup
	likely version.Source
	err    error // from loading a filter or an index, for when the key's turn comes
}

// prefetchMany fetches what each search will read. Each pass needs what the one
// before asked for.
func prefetchMany(v *version.Version, lookups []batchedLookup, keys [][]byte) {
	for i, key := range keys {
		lookups[i].prefetchFilters(v, key, 64<<10) // a whole group's blocks push more out of that cache
		for _, m := range v.Memtables {
			m.PrefetchFilter(lookups[i].Hash)
		}
	}
	for i, key := range keys {
		lookups[i].err = lookups[i].prefetchIndex(v, key)
	}
	for i, key := range keys {
		if l := &lookups[i]; l.likely.Table != nil {
			l.likely.Table.PrefetchBlock(key, &l.Query)
		} else if l.likely.Memtable != nil {
			l.likely.Memtable.PrefetchEntry(key)
		}
	}
	for i := range lookups {
		lookups[i].PrefetchDirectory()
	}
	for i := range lookups {
		lookups[i].PrefetchEntry()
	}
}

// prefetchIndex finds the first memtable or table whose filter says "maybe", and
// fetches the key's part of its index.
func (l *batchedLookup) prefetchIndex(v *version.Version, key []byte) error {
	for i := range v.Sources() {
		source := v.Source(i, key, &l.prefetched)
		if m := source.Memtable; m != nil && m.MayContain(l.Hash) {
			l.likely = source
			m.PrefetchSlot(key)
			return nil
		}
		if source.Table == nil || !source.InRange {
			continue
		}
		if maybe, err := l.askFilters(source.Table, key); err != nil {
			return err
		} else if maybe {
			l.likely = source
			return source.Table.PrefetchIndex(key, &l.Query)
		}
	}
	return nil
}
