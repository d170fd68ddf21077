package kv

import (
	"time"

	"github.com/siftkv/siftkv/internal/compaction"
)

const (
	// Writes count as quiet after this long without one.
	quietTime = time.Second
	// With more writes than this in that time, the memtable soon fills by itself.
	trickleWrites = 50_000
)

// Settle does at once, and waits for, the work that the store does by itself
// when writes go quiet: it finishes flushes and compactions, folds level 0 down
// and frees deleted space. Benchmarks and tests use it; programs need not.
func (db *DB) Settle() error {
	seq := db.seq.Load()
	return db.settle(func() bool { return db.seq.Load() == seq })
}

func (db *DB) settle(quiet func() bool) error {
	if err := db.flushFull(); err != nil {
		return err
	}
	if err := db.compactDue(quiet); err != nil || !db.memtableWastesSpace(quiet()) {
		return err
	}
	if err := db.Flush(); err != nil {
		return err
	}
	return db.compactDue(quiet)
}

// newTidyStep returns the work that nothing urges: what only quiet, dead
// entries or slow iterators call for.
func (db *DB) newTidyStep() func() error {
	seq, since := db.seq.Load(), time.Now()
	return func() error {
		err := db.report(&db.tidier, "compaction of deleted keys", db.paySkipDebt())
		if err != nil || time.Since(since) < quietTime/2 {
			return err
		}
		before := seq
		if seq, since = db.seq.Load(), time.Now(); seq-before > trickleWrites {
			return nil
		}
		return db.settle(func() bool { return db.seq.Load() == before })
	}
}

// memtableWastesSpace reports whether what the memtable hides in the tables is
// over a quarter of them. When writes are quiet, its log counts too.
func (db *DB) memtableWastesSpace(quiet bool) bool {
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
	waste := b.hides
	if quiet && size > 0 {
		waste += max(size, db.log.Load().Size())
	}
	var tableBytes int64
	for _, tables := range v.Levels {
		tableBytes += diskBytes(tables)
	}
	return waste > max(tableBytes/4, db.opts.MemtableSize/512)
}
