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
	"math"
	"slices"

	"github.com/siftkv/siftkv/internal/refcount"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/wal"
)

// Level 0 has any number of runs, and flushes add to it. Every other level is one
// run. Under leveled compaction the last holds most of the data.
const (
	Levels    = 7
	LastLevel = Levels - 1
)

// Version is everything that a read needs. It is immutable, so a reader that has
// loaded it needs no lock.
type Version struct {
	Memtables []*Memtable // newest first
	Runs      []*Run      // newest first
	// RangeTable holds the flushed range tombstones, if there are any.
	RangeTable *Table

	mergedBelow map[*Table][]byte // see Extras; it only serves estimates
	features    []string          // of entries, which stay required once they have been used

	settings   manifest.Settings
	flushedSeq uint64
	logs       []manifest.Log // of the Memtables, as the manifest has them
	files      *files
	refs       refcount.Count
}

// allTables is Tables, and then the RangeTable.
func (v *Version) allTables() iter.Seq[*Table] {
	return func(yield func(*Table) bool) {
		for t := range v.Tables() {
			if !yield(t) {
				return
			}
		}
		if v.RangeTable != nil {
			yield(v.RangeTable)
		}
	}
}

// Tables yields every table of the runs, the newest run's first.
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

// NewerThan returns how many runs are newer than the given place in the tree.
func (v *Version) NewerThan(id RunID) int {
	i, _ := slices.BinarySearchFunc(v.Runs, id, func(run *Run, id RunID) int { return newestFirst(run.RunID, id) })
	return i
}

// IsFlushing reports whether a frozen memtable has yet to be flushed.
func (v *Version) IsFlushing() bool { return v.Memtables[len(v.Memtables)-1].Frozen.Load() }

// FlushedSeq returns the sequence number from which the memtables go on.
func (v *Version) FlushedSeq() uint64 { return v.flushedSeq }

// Uses reports whether the store has ever had expiries, or range tombstones.
func (v *Version) Uses(feature string) bool { return slices.Contains(v.features, feature) }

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
		m := v.files.newMemtable(log.Number)
		m.foundEnd.Store(&wal.End{Offset: log.Synced, Length: log.Synced})
		next.logs = slices.Insert(next.logs, 0, log)
		next.Memtables = slices.Insert(next.Memtables, 0, m)
	}
	for _, feature := range []string{sstable.FeatureExpiry, sstable.FeatureRanges} {
		if v.Uses(feature) || slices.Contains(e.Requires, feature) {
			next.features = append(next.features, feature)
		}
	}
	if i := slices.IndexFunc(created, func(t *Table) bool { return t.tombstones != nil }); i >= 0 {
		next.RangeTable = created[i]
	} else if v.RangeTable != nil && !slices.Contains(e.Removed, v.RangeTable.Number) {
		next.RangeTable = v.RangeTable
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
		if !t.Ranges {
			tables[runOf(t)] = append(tables[runOf(t)], byNumber[t.Number])
		}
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
	e := &manifest.Edit{Requires: v.requires(), Settings: v.settings, FlushedSeq: v.flushedSeq, Logs: slices.Clone(v.logs)}
	slices.Reverse(e.Logs)
	for _, run := range v.Runs {
		e.Added = append(e.Added, Describe(run.RunID, run.Tables)...)
	}
	if t := v.RangeTable; t != nil {
		e.Added = append(e.Added, Describe(RunID{Order: t.Number}, []*Table{t})...)
	}
	return e
}

// requires returns the features that a reader of v's manifest must know.
func (v *Version) requires() []string {
	features := append(v.settings.Requires(), v.features...)
	// Without FeatureRuns, a reader orders level 0 by file number and numbers new files
	// from the highest that it finds. That must give the same order.
	lowestSoFar := uint64(math.MaxUint64)
	for _, run := range v.Runs[:v.NewerThan(RunID{Level: 1})] {
		lowest, highest := lowestSoFar, uint64(0)
		for _, t := range run.Tables {
			lowest, highest = min(lowest, t.Number), max(highest, t.Number)
		}
		if highest > lowestSoFar || highest < run.Order {
			return append(features, manifest.FeatureRuns)
		}
		lowestSoFar = lowest
	}
	return features
}

// activate gives the version its first reference.
func (v *Version) activate() {
	v.share()
	v.refs.Acquire()
}

// share takes a share in each of the version's files.
func (v *Version) share() {
	for _, m := range v.Memtables {
		m.versions.Acquire()
	}
	for t := range v.allTables() {
		t.versions.Acquire()
	}
}

// TryAcquire keeps the version's files until Release. It fails if it is too late for that.
func (v *Version) TryAcquire() bool { return v.refs.TryAcquire() }

// Release undoes TryAcquire or Set.Acquire. The last one deletes the files that only v had.
func (v *Version) Release() {
	if !v.refs.Release() {
		return
	}
	for _, m := range v.Memtables {
		if m.versions.Release() {
			name := m.LogName()
			m.file.Retire(func() { v.files.remove(name) })
		}
	}
	for t := range v.allTables() {
		if t.versions.Release() {
			v.files.removeTable(t)
		}
	}
}
