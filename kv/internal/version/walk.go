package version

import "bytes"

// Source is one place that a lookup visits: a memtable, or the table of a run
// that is nearest the key.
type Source struct {
	Memtable *Memtable // nil for a table
	Run      *Run
	Table    *Table
	InRange  bool // always true for a memtable
}

// Sources returns how many places a lookup may have to visit.
func (v *Version) Sources() int { return len(v.Memtables) + len(v.Runs) }

// Source returns place i of the walk for key, which goes from the newest: each memtable, and
// then one table of each run. Lookups, Explain and compaction all share it. A caller that has
// already called Find on a run may pass the result as known.
func (v *Version) Source(i int, key []byte, known *Source) Source {
	if i < len(v.Memtables) {
		return Source{Memtable: v.Memtables[i], InRange: true}
	}
	if run := v.Runs[i-len(v.Memtables)]; known == nil || run != known.Run {
		return run.Find(key)
	}
	return *known
}

// Find returns the table whose range covers key or, if there is none, the nearest.
func (r *Run) Find(key []byte) Source {
	i := r.largest.Search(key)
	if i == len(r.Tables) {
		return Source{Run: r, Table: r.Tables[i-1]}
	}
	return Source{Run: r, Table: r.Tables[i], InRange: bytes.Compare(r.Tables[i].Smallest, key) <= 0}
}
