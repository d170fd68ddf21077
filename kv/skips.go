package kv

import (
	"bytes"

	"github.com/siftkv/siftkv/internal/compaction"
	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/internal/merge"
)

// A move of an iterator that steps over this many dead entries is a long skip.
const longSkip = 64

// What work costs, in skipped entries that take about as long.
const (
	skipsPerFlush   = 64 << 10
	skipsPerRewrite = 8  // for each entry, and
	bytesPerSkip    = 16 // for their bytes
)

// skipDebt is the time that iterators have lost on dead entries, as when the
// store is used as a queue. Work that would drop those entries is done once the
// debt covers it, so neither the skipping nor the work can run away.
type skipDebt struct {
	entries int64
	needed  int64       // for a compaction that the debt did not cover last time
	span    levels.Span // of the latest long skip
}

func (d *skipDebt) due() bool { return d.entries >= skipsPerFlush+d.needed }

func (db *DB) noteLongSkip(entries int, from, to []byte) {
	if bytes.Compare(from, to) > 0 {
		from, to = to, from
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.skips.entries += int64(entries); db.skips.due() {
		db.skips.span = levels.Span{Low: bytes.Clone(from), High: bytes.Clone(to)}
		db.tidier.signal()
	}
}

func (db *DB) paySkipDebt() (err error) {
	db.mu.Lock()
	debt := db.skips
	db.mu.Unlock()
	if !debt.due() {
		return nil
	}
	if db.memtableCrowds(debt.span) {
		err = db.Flush()
	}
	left := skipDebt{entries: debt.entries}
	for ran := true; ran && err == nil; {
		ran, err = db.compactOnce(func(p compaction.Picker) *compaction.Plan {
			plan := p.Clear(debt.span, db.oldestSnapshot())
			if plan == nil {
				left = skipDebt{}
				return nil
			}
			var cost int64
			for _, t := range plan.Tables() {
				cost += skipsPerRewrite*t.Entries + t.Size/bytesPerSkip
			}
			if cost > left.entries {
				left.needed = cost
				return nil
			}
			left.entries -= cost
			return plan
		})
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.skips = left
	return err
}

// memtableCrowds reports whether the memtable has enough entries in span to be
// a cause of long skips.
func (db *DB) memtableCrowds(span levels.Span) bool {
	var merged merge.Iterator
	for _, b := range db.view.Load().buffers {
		merged.Sources = b.AppendIterators(merged.Sources)
	}
	count := 0
	for e := merged.SeekGE(span.Low); e != nil && span.Side(e.Key) == 0; e = merged.Next() {
		if count++; count == longSkip/4 {
			return true
		}
	}
	return false
}
