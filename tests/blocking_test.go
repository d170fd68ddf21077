package tests

import (
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/siftkv/siftkv/internal/faultfs"
	"github.com/siftkv/siftkv/kv"
)

// While one call on a file hangs, all that does not need its result must go on.
func TestSlowReadHoldsUpNobodyElse(t *testing.T) {
	get := func(db *kv.DB) error { _, err := db.Get([]byte(numbered(1))); return err }
	for name, c := range map[string]struct {
		kind      faultfs.Kind
		extension string
		warm      bool
		openFiles int
		read      func(*kv.DB) error
	}{
		"a data block":      {faultfs.Read, ".sst", true, 0, get},
		"a filter":          {faultfs.Read, ".sst", false, 0, get},
		"opening a table":   {faultfs.Open, ".sst", true, 16, get},
		"a log, for Verify": {faultfs.Read, ".wal", true, 0, (*kv.DB).Verify},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fsys := faultfs.New()
			m := openMirror(t, &kv.Options{FS: fsys, MemtableSize: 16 << 10, CacheSize: 1, MaxOpenFiles: c.openFiles})
			m.fill(seeded(1), 2000, 100)
			must(t, m.Compact(kv.Range{}))
			if m.reopen(); c.warm {
				checkContents(t, m.DB, m.want)
			}

			var hanging, othersDone atomic.Bool
			resume := make(chan struct{})
			fsys.SetHook(func(call faultfs.Call) error {
				if call.Kind == c.kind && filepath.Ext(call.Name) == c.extension && !hanging.Swap(true) {
					<-resume
				}
				return nil
			})
			var calls sync.WaitGroup
			var readErr, othersErr error
			calls.Go(func() { readErr = c.read(m.DB) })
			defer func() {
				close(resume)
				calls.Wait()
				must(t, errors.Join(readErr, othersErr))
			}()
			eventually(t, "the read hangs", hanging.Load)
			calls.Go(func() {
				_, err := m.Get([]byte(numbered(1999)))
				othersErr = errors.Join(err, m.Compact(kv.Range{}), m.Put([]byte("other"), nil), m.Flush())
				othersDone.Store(true)
			})
			eventually(t, "the other calls are done", othersDone.Load)
		})
	}
}

// In a synctest bubble, Wait returns once all else is blocked, and a hang is a failure.
func TestCloseFreesWritersThatWaitForAnUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, storeDir, tiny())
		results, start := make(chan error), make(chan struct{})
		update := func(key string, inside func() error) error {
			return db.Update([]byte(key), func([]byte) ([]byte, error) {
				<-start
				return []byte("value"), inside()
			})
		}
		nothing := func() error { return nil }
		calls := []func() error{
			func() error { return update("own", func() error { return db.Put([]byte("own"), nil) }) },
			func() error { return update("a", func() error { return update("b", nothing) }) },
			func() error { return update("b", func() error { return update("a", nothing) }) },
			func() error { <-start; return db.Delete([]byte("a")) },
		}
		for _, call := range calls {
			go func() { results <- call() }()
		}
		synctest.Wait()
		close(start)
		synctest.Wait()
		must(t, db.Close())
		for range calls {
			wantError(t, <-results, kv.ErrClosed)
		}
	})
}
