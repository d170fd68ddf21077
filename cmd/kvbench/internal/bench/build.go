package bench

import (
	"context"
	"errors"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

// The keys are loaded in four phases, and loadPhases has each phase's share of
// them. Every phase spans the whole key range, and is small enough to stay one
// level above the phase before it. Compaction therefore leaves four overlapping runs.
var loadPhases = [...]float64{0.9223, 0.07, 0.007, 0.0007}

// The data is this many times the size of the memtable. With a larger memtable,
// the store would not keep the smallest phase on a level of its own.
const memtablesPerStore = 80

// A filter's size is rounded up to 64 bytes. Tables with fewer keys than this
// would get extra bits per key, which would make a setting look better than it is.
const minTableKeys = 1024

// A batch is cut short at this size, which it reaches only where a user's store
// has a stretch of unusually large values.
const maxBatchBytes = 256 << 20

// build writes the dataset to a new store in dir.
func build(ctx context.Context, dir string, policy filterblock.Policy, d *dataset, title string, p *progress) (err error) {
	total := d.dataBytes()
	memtable := min(max(total/memtablesPerStore, minTableKeys*d.entryBytes()), 64<<20)
	db, err := kv.Open(dir, &kv.Options{Filter: policy, MemtableSize: memtable, NoSync: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	var batch kv.Batch
	var written, batchBytes int64
	write := func() error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		p.show(title, written, d.Keys)
		err := writeAndCompact(db, &batch)
		written += int64(batch.Len())
		batch.Reset()
		batchBytes = 0
		return err
	}
	for phase, share := range loadPhases {
		// The batches are of equal size, or a small last one would get a level of its own.
		batches := max(1, int64(share*float64(total))/memtable)
		current := int64(1)
		inPhase := func(i int64) bool { return phaseOf(d.hash(i)) == phase }
		err := d.eachEntry(inPhase, func(i int64, key, value []byte) error {
			for i >= d.Keys*current/batches {
				current++
				if err := write(); err != nil {
					return err
				}
			}
			batch.Put(key, value)
			batchBytes += int64(len(key) + len(value))
			if batchBytes > maxBatchBytes {
				return write()
			}
			return nil
		})
		if err != nil {
			return err
		}
		if err := write(); err != nil {
			return err
		}
		if phase == 0 {
			// Its last batches would stay on the level above, and crowd the next phase out.
			if err := compactAll(ctx, db); err != nil {
				return err
			}
		}
	}
	return nil
}

// compactAll merges the store into one level. If it is interrupted, the compaction
// goes on until db is closed.
func compactAll(ctx context.Context, db *kv.DB) error {
	done := make(chan error, 1)
	go func() { done <- db.Compact(kv.Range{}) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func phaseOf(hash uint64) int {
	x := float64(hash) / (1 << 64)
	for phase, share := range loadPhases {
		x -= share
		if x < 0 {
			return phase
		}
	}
	return 0
}

// writeAndCompact waits for the flush and the compactions that a batch causes.
// Otherwise the shape of the tree would depend on the timing of background work.
func writeAndCompact(db *kv.DB, batch *kv.Batch) error {
	if err := db.Write(batch); err != nil {
		return err
	}
	if err := db.Flush(); err != nil {
		return err
	}
	return db.Settle()
}
