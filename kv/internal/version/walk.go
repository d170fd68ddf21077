package version

import (
	"bytes"
	"iter"
)

// Source is one place that a lookup visits: a memtable, or the table of a run
// that is nearest the key.
type Source struct {
	Memtable *Memtable // nil for a table
	Run      *Run
	Table    *Table
	InRange  bool // always true for a memtable
}

// Walk yields every place where key could be, newest first: each memtable, and
// then one table of each run. Lookups, Explain and compaction all share it. A
// caller that has already called Find on a run may pass the result as known.
func (v *Version) Walk(key []byte, known Source) iter.Seq[Source] {
	return func(yield func(Source) bool) {
		for i := range len(v.Memtables) + len(v.Runs) {
			if !yield(v.source(i, key, known)) {
				return
			}
		}
	}
}

func (v *Version) source(i int, key []byte, known Source) Source {
	if i < len(v.Memtables) {
		return Source{Memtable: v.Memtables[i], InRange: true}
	}
	if run := v.Runs[i-len(v.Memtables)]; run != known.Run {
		return run.Find(key)
	}
	return known
}

// Find returns the table whose range covers key or, if there is none, the nearest.
func (r *Run) Find(key []byte) Source {
	i := r.largest.Search(key)
	if i == len(r.Tables) {
		return Source{Run: r, Table: r.Tables[i-1]}
	}
	return Source{Run: r, Table: r.Tables[i], InRange: bytes.Compare(r.Tables[i].Smallest, key) <= 0}
}
