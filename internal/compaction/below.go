package compaction

import (
	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/internal/entry"
	"github.com/siftkv/siftkv/internal/levels"
)

// Below is the runs under some new entries. It says, from filters and indexes
// alone, what those entries hide.
type Below struct {
	runs         []*levels.Run
	largestEntry int64
}

// NewBelow takes the runs under the given level. Level -1 is the memtables'.
func NewBelow(v *levels.Version, level int) Below {
	var b Below
	for _, run := range v.Runs {
		if run.Level > level {
			b.runs = append(b.runs, run)
			for _, t := range run.Tables {
				b.largestEntry = max(b.largestEntry, t.LargestEntry)
			}
		}
	}
	return b
}

// Hidden estimates the bytes that e keeps from being freed. For a tombstone,
// zero is certain: no table below holds its key. A put that is not far smaller
// than anything below gets zero without a look, since its own size weighs enough.
func (b *Below) Hidden(e *entry.Entry) int64 {
	if e.Kind != entry.Delete && 4*e.Size() >= b.largestEntry {
		return 0
	}
	hash := filter.Hash(e.Key)
	for _, run := range b.runs {
		t, inRange := run.Find(e.Key)
		if !inRange {
			continue
		}
		// A table that cannot be read may hold the key. That is the safe
		// answer, and damage in one table should not stop every flush.
		if f, err := t.KeyFilter(); err == nil && f != nil && !f.MayContain(hash) {
			continue
		}
		size, err := t.EntryBytes(e.Key)
		if err != nil {
			size = t.Size / t.Entries
		}
		return max(1, size)
	}
	return 0
}
