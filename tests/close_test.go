package tests

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/siftkv/siftkv/kv"
)

// everyMethod returns a call of each method that can fail, on a key that is there.
func everyMethod(db *kv.DB, key []byte) []func() error {
	var checkpoints atomic.Int32
	var b kv.Batch
	b.Put(key, make([]byte, 500))
	calls := []func() error{
		db.Sync, db.Flush, db.Settle, db.Verify,
		func() error { return db.Put(key, make([]byte, 500)) },
		func() error { return db.Delete([]byte("absent")) },
		func() error { return db.Write(&b) },
		func() error { return db.Update(key, func(old []byte) ([]byte, error) { return old, nil }) },
		func() error { return db.Compact(kv.Range{}) },
		func() error { return db.Checkpoint(fmt.Sprint("copy", checkpoints.Add(1))) },
		func() error { db.Stats(); _, err := db.Explain(key); return err },
		func() error { s := db.NewSnapshot(); _, err := s.Get(key); return errors.Join(err, s.Close()) },
	}
	for _, r := range []reader{db, db.NewSnapshot()} {
		orMissed := func(found bool, err error) error {
			if err == nil && !found {
				return kv.ErrNotFound
			}
			return err
		}
		calls = append(calls,
			func() error { _, err := r.Get(key); return err },
			func() error { _, err := r.AppendValue(nil, key); return err },
			func() error { return orMissed(r.Has(key)) },
			func() error { v, err := r.GetMany([][]byte{key, nil}); return orMissed(len(v) > 0 && v[0] != nil, err) },
			func() error {
				it := r.NewIterator(kv.Range{})
				return orMissed(it.SeekGE(key) && it.Prev(), it.Close())
			},
		)
	}
	return calls
}

func TestEveryMethodRacesWithClose(t *testing.T) {
	for seed := range scaled(30, 1000) {
		opts := tiny()
		opts.MemtableSize, opts.CacheSize, opts.NoSync = 2<<10, 1, seed%2 == 0
		files := countHandles(opts)
		m := openMirror(t, opts)
		m.fill(seeded(seed), 200, 50)
		calls, held := everyMethod(m.DB, []byte(numbered(100))), m.NewIterator(kv.Range{})
		held.First()

		var made, closed atomic.Int32
		var all sync.WaitGroup
		for i := range 8 {
			all.Go(func() {
				for random := seeded(8*seed + i); ; {
					n, closing := int(made.Add(1)), 10+seed%30*5
					if (n == closing || n == closing+1) && m.Close() == nil {
						closed.Add(1)
					}
					call := random.IntN(len(calls))
					if err := calls[call](); errors.Is(err, kv.ErrClosed) && n > closing+1 {
						return
					} else if err != nil && !errors.Is(err, kv.ErrClosed) {
						t.Errorf("seed %d, call %d: %v", seed, call, err)
					}
				}
			})
		}
		all.Wait()
		if closed.Load() != 1 || files.now.Load() != 0 {
			t.Fatalf("seed %d: Close succeeded %d times and left %d files open", seed, closed.Load(), files.now.Load())
		}
		for _, call := range calls {
			wantError(t, call(), kv.ErrClosed)
		}

		// The old iterator must not delete files from under the next opener.
		db := open(t, storeDir, opts)
		held.Next()
		wantError(t, held.Close(), kv.ErrClosed)
		must(t, errors.Join(db.Verify(), db.Close()))
	}
}
