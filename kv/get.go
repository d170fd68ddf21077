package kv

import (
	"errors"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/kv/internal/filepool"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/sstable"
)

// Get returns the caller's own copy of a key's value, which is never nil, or
// ErrNotFound.
func (db *DB) Get(key []byte) ([]byte, error) { return valueOrNil(db.AppendValue([]byte{}, key)) }

// AppendValue is Get without allocating: it appends the value to dst. On an
// error it returns dst unchanged.
func (db *DB) AppendValue(dst, key []byte) ([]byte, error) { return db.get(dst, key, &lookup{}) }

// Has reports whether a key has a value.
func (db *DB) Has(key []byte) (bool, error) {
	return isFound(db.get(nil, key, &lookup{KeyOnly: true}))
}

// lookup is one search for one key. It belongs to one goroutine.
type lookup struct {
	sstable.Query
	snapshot   *Snapshot // nil for the present
	use        filterUse
	counters   *counters
	trace      *tracer        // set by Explain
	prefetched version.Source // the table that prefetching has located
	endedIn    *version.Run   // nil unless a table had the answer
	value      []byte         // the caller's buffer, to which the value is appended
}

// get looks a key up in the current version of the tree. It takes no lock unless
// it reads a file.
func (db *DB) get(dst, key []byte, l *lookup) ([]byte, error) {
	db.begin(l, key, db.counters.local())
	l.counters.lookups.Add(1)
	l.value = dst
	for {
		var v *version.Version
		if v, l.ReadPoint = db.view(l.snapshot); v == nil {
			return dst, ErrClosed
		}
		l.prefetch(v, key)
		found, err := l.search(v, key)
		l.predict()
		switch {
		case found:
			return l.value, nil
		case err == nil:
			return dst, ErrNotFound
		case !errors.Is(err, filepool.ErrRetired):
			return dst, err
		}
		// A compaction has just replaced a table that this lookup needed. Start again.
		l.trace.reset()
	}
}

// begin hashes the key, once for all filters and blocks.
func (db *DB) begin(l *lookup, key []byte, c *counters) {
	l.Hash = filter.Hash(key)
	l.use = db.use
	l.counters = c
	if l.trace == nil {
		l.Counters = &c.blocks
	}
}

// search visits the memtables and then one table of each run, newest first, and
// stops at the first that has the key's value or a tombstone for it.
func (l *lookup) search(v *version.Version, key []byte) (found bool, err error) {
	for i := range v.Sources() {
		source, outcome := v.Source(i, key, &l.prefetched), OutOfRange
		if source.Memtable != nil {
			outcome = l.searchMemtable(source.Memtable, key)
		} else if source.InRange {
			if outcome, err = l.searchTable(source.Table, key); err != nil {
				return false, err
			}
		}
		l.count(source, outcome)
		if l.trace != nil {
			l.trace.add(source, outcome, l)
		}
		if outcome.isAnswer() {
			l.endedIn = source.Run
			return outcome == Found, nil
		}
	}
	return false, nil
}

// searchTable is the idea that Sift is built on: ask the filter, which is in
// memory, and read one block only if it says "maybe".
func (l *lookup) searchTable(t *version.Table, key []byte) (Outcome, error) {
	if maybe, err := l.askFilters(t, key); !maybe || err != nil {
		return RuledOut, err
	}
	value, visibility, err := t.Get(l.value, key, &l.Query)
	l.value = value
	return outcomeOf[visibility], err
}

// askFilters asks the table's filter over keys and, if it has one, that over prefixes.
func (l *lookup) askFilters(t *version.Table, key []byte) (bool, error) {
	if l.use.keys {
		if maybe, err := t.MayContain(l.Hash); !maybe || err != nil {
			return false, err
		}
	}
	if l.use.prefixes && t.PrefixRule.Active() {
		return t.MayHavePrefixOf(key)
	}
	return true, nil
}

// searchMemtable does the same in memory, where the filter saves a cache miss.
func (l *lookup) searchMemtable(m *version.Memtable, key []byte) Outcome {
	if !m.MayContain(l.Hash) {
		return RuledOut
	}
	var e entry.Entry
	visibility := m.Get(key, &l.ReadPoint, &e)
	l.FoundSeq, l.Expires = e.Seq, e.Expires
	if visibility == entry.Live && !l.KeyOnly {
		l.value = append(l.value, e.Value...)
	}
	return outcomeOf[visibility]
}

// outcomeOf says what it means to find that after a filter's "maybe".
var outcomeOf = [...]Outcome{entry.Absent: FalsePositive, entry.TooNew: TooNew, entry.Live: Found, entry.Deleted: Deleted}

func valueOrNil(value []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return value, nil
}

func isFound(_ []byte, err error) (bool, error) {
	if err == ErrNotFound { //nolint:errorlint // never wrapped
		return false, nil
	}
	return err == nil, err
}
