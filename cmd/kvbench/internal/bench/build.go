package bench

import (
	"context"
	"errors"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

// waves are the shares of the keys that are loaded one after another. Each is
// spread over the whole key range, and fits with room to spare in the level
// above the one before, so the store's own compaction leaves four overlapping runs.
var waves = [...]float64{0.9223, 0.07, 0.007, 0.0007}

// The memtable is this fraction of the data. With a larger one, the store would
// pass over the smallest level as not worth a run.
const memtablesPerStore = 80

// A filter grows 64 bytes at a time, so smaller tables than this would get more
// bits than were asked for, and make a setting look better than it is.
const minTableKeys = 1024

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
	var written int64
	var key []byte
	for wave, share := range waves {
		// Even pieces, so that no small remainder lands on a level of its own.
		pieces := max(1, int64(share*float64(total))/memtable)
		for piece := range pieces {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			p.show(title, written, d.Keys)
			batch.Reset()
			for i := d.Keys * piece / pieces; i < d.Keys*(piece+1)/pieces; i++ {
				if waveOf(d.hash(i)) == wave {
					key = d.keys.appendStored(key[:0], i)
					batch.Put(key, d.value(i))
				}
			}
			if err := writeSettled(db, &batch); err != nil {
				return err
			}
			written += int64(batch.Len())
		}
	}
	return nil
}

func waveOf(hash uint64) int {
	x := float64(hash) / (1 << 64)
	for wave, share := range waves {
		if x -= share; x < 0 {
			return wave
		}
	}
	return 0
}

// writeSettled leaves no work to the background, whose timing would change the tree.
func writeSettled(db *kv.DB, batch *kv.Batch) error {
	if err := db.Write(batch); err != nil {
		return err
	}
	if err := db.Flush(); err != nil {
		return err
	}
	return db.Settle()
}
