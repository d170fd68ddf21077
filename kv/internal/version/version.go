// Package version knows which memtables and tables make up a store, and owns
// their files.
//
// The tree is a list of sorted runs, newest first. A Version is one immutable
// state of it, and the Set moves from each version to the next by applying a
// manifest.Edit. A file is deleted when the last version that has it is released.
package version

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/siftkv/siftkv/internal/refcount"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/memtable"
)

// Level 0 has a run for each flush. Every other level is one run, and the last
// holds most of the data.
const (
	Levels    = 7
	LastLevel = Levels - 1
)

// Version is everything that a read needs. It is immutable, so a reader that has
// loaded it needs no lock.
type Version struct {
	Memtables []*Memtable // newest first; the first takes the writes
	Runs      []*Run      // newest first

	settings   manifest.Settings
	flushedSeq uint64
	logs       []manifest.Log // of the Memtables, as the manifest has them
	files      *files
	refs       refcount.Count
}

// Memtable is a memtable, and the write-ahead log that holds the same entries.
// Only the commit pipeline changes it.
type Memtable struct {
	*memtable.Memtable
	LogNumber          uint64
	LogSize, LogLength atomic.Int64 // where the log's records and its file end
	// Frozen is set once it takes no more writes and its log is closed.
	Frozen atomic.Bool

	versions refcount.Count
}

// LogName returns the name of the log's file.
func (m *Memtable) LogName() string { return manifest.FileName(m.LogNumber, manifest.LogExt) }

// Tables yields every table, the newest run's first.
func (v *Version) Tables() iter.Seq[*Table] {
	return func(yield func(*Table) bool) {
		for _, run := range v.Runs {
			for _, t := range run.Tables {
				if !yield(t) {
					return
				}
			}
		}
	}
}

// Level returns the tables on one level.
func (v *Version) Level(level int) (tables []*Table) {
	for _, run := range v.Runs {
		if run.Level == level {
			tables = append(tables, run.Tables...)
		}
	}
	return tables
}

// Run returns the run of a level other than 0, or nil if that level is empty.
func (v *Version) Run(level int) *Run {
	if i := slices.IndexFunc(v.Runs, func(run *Run) bool { return run.Level == level }); i >= 0 {
		return v.Runs[i]
	}
	return nil
}

// apply returns the version that an edit leads to. Any table that the edit adds
// is either in v or among the created ones.
func (v *Version) apply(e *manifest.Edit, created []*Table) (*Version, error) {
	next := &Version{settings: e.Settings.Or(v.settings), flushedSeq: max(v.flushedSeq, e.FlushedSeq), files: v.files}
	for i, log := range v.logs {
		if log.Number >= e.OldestLog {
			next.logs = append(next.logs, log)
			next.Memtables = append(next.Memtables, v.Memtables[i])
		}
	}
	for _, log := range e.Logs {
		if i := slices.IndexFunc(next.logs, func(old manifest.Log) bool { return old.Number == log.Number }); i >= 0 {
			next.logs[i] = log
			continue
		}
		m := &Memtable{Memtable: memtable.New(next.settings.MemtableSize), LogNumber: log.Number}
		m.LogSize.Store(log.Synced)
		m.LogLength.Store(log.Synced)
		next.logs = slices.Insert(next.logs, 0, log)
		next.Memtables = slices.Insert(next.Memtables, 0, m)
	}
	var err error
	next.Runs, err = editRuns(v.Runs, e, created)
	return next, err
}

func editRuns(old []*Run, e *manifest.Edit, created []*Table) ([]*Run, error) {
	byNumber := map[uint64]*Table{}
	for _, t := range created {
		byNumber[t.Number] = t
	}
	removed := slices.Sorted(slices.Values(e.Removed))
	tables := map[RunID][]*Table{}
	for _, run := range old {
		for _, t := range run.Tables {
			if _, found := slices.BinarySearch(removed, t.Number); found {
				byNumber[t.Number] = t
			} else {
				tables[run.RunID] = append(tables[run.RunID], t)
			}
		}
	}
	for _, t := range e.Added {
		if t.Level < 0 || t.Level > LastLevel {
			return nil, fmt.Errorf("there is no level %d", t.Level)
		}
		tables[runOf(t)] = append(tables[runOf(t)], byNumber[t.Number])
	}

	var runs []*Run
	for _, id := range slices.SortedFunc(maps.Keys(tables), newestFirst) {
		sorted := tables[id]
		slices.SortFunc(sorted, func(a, b *Table) int { return bytes.Compare(a.Smallest, b.Smallest) })
		for i, t := range sorted[1:] {
			if bytes.Compare(sorted[i].Largest, t.Smallest) >= 0 {
				return nil, fmt.Errorf("tables %d and %d overlap on level %d", sorted[i].Number, t.Number, id.Level)
			}
		}
		runs = append(runs, NewRun(id, sorted))
	}
	return runs, nil
}

func newestFirst(a, b RunID) int {
	return cmp.Or(cmp.Compare(a.Level, b.Level), cmp.Compare(b.Order, a.Order))
}

// Describe returns the edit that turns an empty store into v.
func (v *Version) Describe() *manifest.Edit {
	e := &manifest.Edit{Settings: v.settings, FlushedSeq: v.flushedSeq, Logs: slices.Clone(v.logs)}
	slices.Reverse(e.Logs)
	for _, run := range v.Runs {
		e.Added = append(e.Added, Describe(run.Level, run.Tables)...)
	}
	return e
}

// activate gives the version its first reference, and a share in each of its files.
func (v *Version) activate() {
	for _, m := range v.Memtables {
		m.versions.Acquire()
	}
	for t := range v.Tables() {
		t.versions.Acquire()
	}
	v.refs.Acquire()
}

// Release undoes Set.Acquire. The last one deletes the files that only v had.
func (v *Version) Release() {
	if !v.refs.Release() {
		return
	}
	for _, m := range v.Memtables {
		if m.versions.Release() {
			v.files.remove(m.LogName())
		}
	}
	for t := range v.Tables() {
		if t.versions.Release() {
			v.files.removeTable(t)
		}
	}
}
