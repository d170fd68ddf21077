package crash

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/siftkv/siftkv/internal/faultfs"
	"github.com/siftkv/siftkv/kv"
)

// A torn write leaves zeros in a log whose length is durable, and may leave one
// that was never synced short.
func TestTornTailAtEveryByte(t *testing.T) {
	t.Parallel()
	for _, synced := range []bool{true, false} {
		c := newClient(3, true)
		c.opts.MemtableSize = 16 << 10
		must(t, steps(c.open, c.writes(2)))
		if synced {
			must(t, c.sync())
		}
		before := c.db.Stats().LogBytes
		must(t, c.writeNext())
		const headerBytes = 20
		start, end := headerBytes+before, headerBytes+c.db.Stats().LogBytes
		killed := c.afterKill()
		must(t, c.close())

		rng := rand.New(rand.NewPCG(1, 1))
		for size := start; size <= end; size++ {
			next, whole := killed.afterKill(), int32(2)
			if size == end {
				whole = 3
			}
			next.acked.Store(whole)
			next.begun.Store(whole)
			log, err := next.fs.OpenWrite(filepath.Join(storeDir, "000001.wal"))
			must(t, err)
			length, err := log.Size()
			must(t, errors.Join(err, log.Truncate(size)))
			if synced {
				must(t, log.Truncate(length))
			}
			must(t, log.Close())
			err = next.run(next.open, next.writes(1), next.sync, func() error { return recovers(next.afterPowerCut(rng)) })
			if err != nil {
				t.Fatalf("with the log torn at %d of %d bytes: %v", size, end, err)
			}
		}
	}
}

// With flushes held up and no call of Sync, several logs are live at once.
func TestNoHoleAcrossLogSwitches(t *testing.T) {
	t.Parallel()
	c := newClient(1, true)
	c.fs.SetHook((&fault{match: createsTable, nth: 1, forGood: true}).hook)
	must(t, c.open())
	defer func() { must(t, c.close()) }()
	rng, lost := rand.New(rand.NewPCG(1, 1)), 0
	for c.writeNext() == nil {
		for range 20 {
			next := c.afterPowerCut(rng)
			must(t, recovers(next))
			lost += int(c.acked.Load() - next.acked.Load())
		}
	}
	if lost == 0 {
		t.Error("no power cut lost an unsynced write, so none tested for holes")
	}
}

// A record of over 1 MiB reaches the log in several writes.
func TestHugeBatchIsAllOrNone(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		c, x := newClient(seed, seed == 1), &crasher{seed: seed}
		batches := c.first(2)
		batches[1].changes = slices.Insert(batches[1].changes, 1, change{key: "huge", value: string(slices.Repeat([]byte("0123456789"), 110_000))})
		work := func() error { return c.run(c.open, c.writes(2), c.sync) }
		must(t, x.atEachStep(c, work, func(rng *rand.Rand) error {
			if c.opts.NoSync {
				return recovers(c.afterKill())
			}
			return x.cutPower(c, rng, recovers)
		}))
	}
}

// Writers that share log records and syncs each get their own promise kept.
func TestPowerCutUnderConcurrentWriters(t *testing.T) {
	t.Parallel()
	const writers, puts = 4, 30
	key := func(writer, i int) []byte { return fmt.Appendf(nil, "%d/%03d", writer, i) }
	for seed := uint64(1); seed <= uint64(scale(2, 40)); seed++ {
		c, x := newClient(seed, seed%2 == 1), &crasher{seed: seed}
		must(t, c.open())
		var synced [writers]atomic.Int32
		work := func() error {
			var group sync.WaitGroup
			errs := make([]error, writers)
			for w := range writers {
				group.Go(func() {
					for i := 0; i < puts && errs[w] == nil; i++ {
						if errs[w] = putByAnyWay(c.db, w, i, key(w, i)); errs[w] == nil && c.opts.NoSync {
							errs[w] = c.db.Sync()
						}
						synced[w].Add(1)
					}
				})
			}
			group.Wait()
			return errors.Join(errors.Join(errs...), c.close())
		}
		must(t, x.atEachStep(c, work, func(rng *rand.Rand) error {
			var want [writers]int
			for w := range want {
				want[w] = int(synced[w].Load())
			}
			db, err := kv.Open(storeDir, &kv.Options{FS: c.fs.PowerCut(rng), ReadOnly: true})
			if err != nil {
				return err
			}
			for w, count := range want {
				for i := 0; i < count && err == nil; i++ {
					_, err = db.Get(key(w, i))
				}
			}
			return errors.Join(err, db.Close())
		}))
	}
}

// putByAnyWay gives two of the writers transactions and ingests.
func putByAnyWay(db *kv.DB, writer, i int, key []byte) error {
	value := []byte(padding[:100])
	switch {
	case writer == 0:
		return db.Transact(func(tx *kv.Tx) error {
			_, err := tx.Has(key)
			return errors.Join(err, tx.DeleteRange(kv.Prefix(key)), tx.PutUntil(key, value, future))
		})
	case writer == 1 && i%10 == 3:
		return db.Ingest(func(in *kv.Ingester) error { return errors.Join(in.Put(key, value), in.DeleteRange(kv.Prefix(key))) })
	}
	return db.Put(key, value)
}

func createsTable(call faultfs.Call) bool {
	return call.Kind == faultfs.Create && filepath.Ext(call.Name) == ".sst"
}
