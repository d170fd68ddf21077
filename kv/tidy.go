package kv

import (
	"bytes"
	"time"

	"github.com/siftkv/siftkv/internal/compaction"
	"github.com/siftkv/siftkv/internal/levels"
)

// Writes count as quiet after this long without one.
const quietTime = time.Second

// Settle does at once, and waits for, the work that the store does by itself
// when writes go quiet: it finishes flushes and compactions, folds level 0 down
// and frees deleted space. Benchmarks and tests use it; programs need not.
func (db *DB) Settle() error {
	seq := db.seq.Load()
	quiet := func() bool { return db.seq.Load() == seq }
	if err := db.flushFull(); err != nil {
		return err
	}
	for {
		if err := db.compactDue(quiet); err != nil {
			return err
		}
		if !quiet() || !db.memtableWastesSpace() {
			return nil
		}
		if err := db.Flush(); err != nil {
			return err
		}
	}
}

// newTidyStep returns the work that nothing urges: what only quiet, or slow
// iterators, call for.
func (db *DB) newTidyStep() func() error {
	seq, since := db.seq.Load(), time.Now()
	return func() error {
		err := db.report(&db.tidier, "compaction of deleted keys", db.paySkipDebt())
		if now := db.seq.Load(); now != seq {
			seq, since = now, time.Now()
		} else if err == nil && time.Since(since) >= quietTime/2 {
			err = db.Settle()
		}
		return err
	}
}

// memtableWastesSpace reports whether the log, and what its entries hide in the
// tables, take more than a quarter as much disk as the tables do.
func (db *DB) memtableWastesSpace() bool {
	db.flushMu.Lock()
	defer db.flushMu.Unlock()
	v, err := db.pin()
	if err != nil {
		return false
	}
	defer v.Unref()
	b := v.buffers[0]
	size := b.Size()
	if size > b.weighedBytes {
		below := compaction.NewBelow(v.Version, -1)
		for e := range b.Between(b.weighedBytes, size) {
			b.hides += below.Hidden(e)
		}
		b.weighedBytes = size
	}
	var tableBytes int64
	for _, tables := range v.Levels {
		tableBytes += diskBytes(tables)
	}
	return size > 0 && max(size, db.log.Load().Size())+b.hides > max(tableBytes/4, db.opts.MemtableSize/512)
}

const (
	// A move of an iterator that steps over this many dead entries is a long skip.
	longSkip = 64
	// This many skipped entries take about as long as a flush does.
	skipsPerFlush = 64 << 10
	// And this many as rewriting one entry.
	skipsPerRewrite = 4
)

// skipDebt is the time that iterators have lost on dead entries, as when the
// store is used as a queue. Once that is as much as a compaction of the range
// would take, it is worth running.
type skipDebt struct {
	entries   int64
	nextCheck int64       // what entries must reach, over skipsPerFlush, for another look
	span      levels.Span // of the latest long skip
}

func (d *skipDebt) due() bool { return d.entries >= skipsPerFlush+d.nextCheck }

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

func (db *DB) paySkipDebt() error {
	db.mu.Lock()
	debt := db.skips
	db.mu.Unlock()
	if !debt.due() {
		return nil
	}
	if err := db.Flush(); err != nil {
		return err
	}
	paid := true
	// Small tables make the next such compaction cheap.
	_, err := db.compactOnce(db.opts.MemtableSize/16, func(p compaction.Picker) *compaction.Plan {
		plan := p.All(debt.span)
		if plan == nil {
			return nil
		}
		var cost int64
		for _, t := range plan.Tables() {
			cost += skipsPerRewrite * t.Entries
		}
		if paid = cost <= debt.entries; !paid {
			return nil
		}
		return plan
	})
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.skips.nextCheck = 2 * debt.entries; paid {
		db.skips = skipDebt{}
	}
	return err
}
