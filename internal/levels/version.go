// Package levels holds the shape of the tree: which tables stand on which level.
//
// For any key, a table on a higher-numbered level holds older versions. Level 0
// takes flushed memtables, which may overlap, so each is a run of its own. Every
// other level is one run.
package levels

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
)

// The number of levels, and the one that holds most of the data.
const (
	Count = 7
	Last  = Count - 1
)

// Version is an immutable set of tables. While it has a reference, their files
// stay. The zero Version is empty.
type Version struct {
	Runs   []*Run // newest first
	Levels [Count][]*Table
	refs   atomic.Int32
}

// Change turns one version into the next. A table that moves is in both lists.
type Change struct {
	Removed []*Table
	Added   [Count][]*Table
}

// Adding returns the change that adds tables to one level.
func Adding(level int, tables []*Table) (c Change) {
	c.Added[level] = tables
	return c
}

// Apply returns the next version, or an error if tables would overlap within a
// level. The version holds nothing until Activate.
func (v *Version) Apply(c Change) (*Version, error) {
	removed := make(map[*Table]bool, len(c.Removed))
	for _, t := range c.Removed {
		removed[t] = true
	}
	next := &Version{}
	for level, old := range v.Levels {
		kept := slices.DeleteFunc(slices.Clone(old), func(t *Table) bool { return removed[t] })
		next.Levels[level] = append(kept, c.Added[level]...)
		tables := next.Levels[level]
		switch {
		case len(tables) == 0:
		case level == 0:
			// Memtables are flushed in order, so file numbers follow sequence numbers.
			slices.SortFunc(tables, func(a, b *Table) int { return cmp.Compare(b.Number, a.Number) })
			for i := range tables {
				next.Runs = append(next.Runs, NewRun(0, tables[i:i+1]))
			}
		case slices.Equal(tables, old):
			next.Runs = append(next.Runs, v.Run(level))
		default:
			slices.SortFunc(tables, func(a, b *Table) int { return bytes.Compare(a.Smallest, b.Smallest) })
			for i, t := range tables[1:] {
				if bytes.Compare(tables[i].Largest, t.Smallest) >= 0 {
					return nil, fmt.Errorf("tables %d and %d overlap on level %d", tables[i].Number, t.Number, level)
				}
			}
			next.Runs = append(next.Runs, NewRun(level, tables))
		}
	}
	return next, nil
}

// Run returns the run of a level below 0, or nil if that level is empty.
func (v *Version) Run(level int) *Run {
	for _, run := range v.Runs {
		if run.Level == level {
			return run
		}
	}
	return nil
}

// Tables yields every table, the newest run's first.
func (v *Version) Tables(yield func(*Table) bool) {
	for _, tables := range v.Levels {
		for _, t := range tables {
			if !yield(t) {
				return
			}
		}
	}
}

// Activate gives the version its first reference.
func (v *Version) Activate() {
	for t := range v.Tables {
		t.versions.Add(1)
	}
	v.refs.Store(1)
}

// TryRef takes a reference, unless the last one is already gone.
func (v *Version) TryRef() bool {
	for {
		refs := v.refs.Load()
		if refs == 0 {
			return false
		}
		if v.refs.CompareAndSwap(refs, refs+1) {
			return true
		}
	}
}

// Unref drops a reference. The last releases the tables that only v held.
func (v *Version) Unref() {
	if v.refs.Add(-1) > 0 {
		return
	}
	for t := range v.Tables {
		if t.versions.Add(-1) == 0 {
			t.Release()
		}
	}
}
