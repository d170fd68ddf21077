package kv

import (
	"errors"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/internal/filepool"
	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/sstable"
)

// Get returns the caller's own copy of a key's value, which is never nil, or
// ErrNotFound.
func (db *DB) Get(key []byte) ([]byte, error) { return db.get(nil, key) }

// AppendValue is Get without allocating: it appends the value to dst. On an
// error it returns dst unchanged.
func (db *DB) AppendValue(dst, key []byte) ([]byte, error) { return db.read(dst, key, &lookup{}) }

// Has reports whether a key has a value.
func (db *DB) Has(key []byte) (bool, error) { return db.has(nil, key) }

func (db *DB) get(s *Snapshot, key []byte) ([]byte, error) {
	value, err := db.read([]byte{}, key, &lookup{snapshot: s})
	if err != nil {
		return nil, err
	}
	return value, nil
}

func (db *DB) has(s *Snapshot, key []byte) (bool, error) {
	_, err := db.read(nil, key, &lookup{snapshot: s, Query: sstable.Query{KeyOnly: true}})
	if err == ErrNotFound { //nolint:errorlint // never wrapped, and this path is hot
		return false, nil
	}
	return err == nil, err
}

// lookup is one search for one key.
type lookup struct {
	sstable.Query
	snapshot   *Snapshot // nil for the present
	useFilters bool
	counters   *counters
	trace      *tracer // set by Explain
	ahead
}

// read looks a key up in the current view.
func (db *DB) read(dst, key []byte, l *lookup) ([]byte, error) {
	db.prepare(l, key, db.counters.local())
	l.counters.lookups.Add(1)
	for {
		// The view comes first. The other way round, a compaction in between
		// could drop the version that this sequence number sees.
		v := db.view.Load()
		if v.closed || l.snapshot.isClosed() {
			return dst, ErrClosed
		}
		l.Seq = db.visibleSeq(l.snapshot)
		if l.trace != nil {
			l.trace.start(l)
		}
		l.prefetchOne(v, key)
		value, err := l.search(v, dst, key)
		l.noteEnd()
		if err == nil || err == ErrNotFound || !errors.Is(err, filepool.ErrRetired) { //nolint:errorlint // as above
			return value, err
		}
		// A lookup pins nothing, and this one lost its table to a compaction.
	}
}

// prepare hashes the key, once for all filters and blocks.
func (db *DB) prepare(l *lookup, key []byte, c *counters) {
	l.Hash, l.useFilters, l.counters, l.Counters = filter.Hash(key), db.useFilters, c, &c.blocks
}

// search tries the memtables and then each run, newest first, and stops at the
// first that has the key.
func (l *lookup) search(v *view, dst, key []byte) ([]byte, error) {
	for _, b := range v.buffers {
		value, outcome := l.searchMemtable(b, dst, key)
		if l.trace != nil {
			l.trace.addMemtable(b, outcome)
		}
		if outcome >= Found {
			l.counters.memtableHits.Add(1)
			return value, outcome.err()
		}
	}
	for _, run := range v.Runs {
		t, inRange := l.find(run, key)
		value, outcome, err := dst, OutOfRange, error(nil)
		if inRange {
			if value, outcome, err = l.searchTable(t, dst, key); err != nil {
				return dst, err
			}
		}
		l.counters.outcomes[run.Level][outcome].Add(1)
		if l.trace != nil {
			l.trace.addTable(l.counters, run.Level, t, outcome)
		}
		if outcome >= Found {
			l.endedIn = run
			return value, outcome.err()
		}
	}
	return dst, ErrNotFound
}

// searchTable is the idea that Sift is built on: ask the filter, which is in
// memory, before anything that could need the disk.
func (l *lookup) searchTable(t *levels.Table, dst, key []byte) ([]byte, Outcome, error) {
	if maybe, err := l.askFilter(t); !maybe {
		return dst, RuledOut, err
	}
	value, kind, err := t.Get(dst, key, &l.Query)
	return value, outcomeOf(kind), err
}

// askFilter says maybe for a table with no filter, and never after an error.
func (l *lookup) askFilter(t *levels.Table) (maybe bool, err error) {
	if !l.useFilters {
		return true, nil
	}
	f, err := t.KeyFilter()
	return err == nil && (f == nil || f.MayContain(l.Hash)), err
}

func (l *lookup) searchMemtable(b *buffer, dst, key []byte) ([]byte, Outcome) {
	if !b.MayContain(l.Hash) {
		return dst, RuledOut
	}
	value, kind := b.Get(key, l.Seq)
	if !l.KeyOnly {
		dst = append(dst, value...)
	}
	return dst, outcomeOf(kind)
}

func outcomeOf(kind entry.Kind) Outcome {
	switch kind {
	case entry.Put:
		return Found
	case entry.Delete:
		return Deleted
	default:
		return FalsePositive
	}
}
