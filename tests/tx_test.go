package tests

import (
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

func increment(tx *kv.Tx, key []byte) error {
	old, err := tx.Get(key)
	if err != nil && !errors.Is(err, kv.ErrNotFound) {
		return err
	}
	n, _ := strconv.Atoi(string(old))
	return tx.Put(key, strconv.AppendInt(nil, int64(n+1), 10))
}

func inParallel(t *testing.T, count int, f func(i int) error) {
	t.Helper()
	errs := make([]error, count)
	var all sync.WaitGroup
	for i := range count {
		all.Go(func() { errs[i] = f(i) })
	}
	all.Wait()
	must(t, errors.Join(errs...))
}

func TestAThousandTransactionsOnOneKeyAllFinish(t *testing.T) {
	for _, noSync := range []bool{true, false} {
		opts := tiny()
		opts.NoSync = noSync
		m, key := openMirror(t, opts), []byte("counter")
		inParallel(t, 1000, func(i int) error {
			if i%10 == 0 {
				return m.Update(key, func(old []byte) ([]byte, error) {
					n, _ := strconv.Atoi(string(old))
					return strconv.AppendInt(nil, int64(n+3), 10), nil
				})
			}
			add := func(tx *kv.Tx) error { return increment(tx, key) }
			return errors.Join(m.Transact(add), m.Transact(add), m.Transact(add))
		})
		m.want["counter"] = "3000"
		m.check()
	}
}

// Each of these touches other keys on its second run than on its first.
func TestTransactionsThatTakeFromOneQueueAllFinish(t *testing.T) {
	const jobs = 500
	m := openMirror(t, tiny())
	m.fill(seeded(1), jobs, 10)
	clear(m.want)
	inParallel(t, jobs, func(int) error {
		return m.Transact(func(tx *kv.Tx) error {
			it := tx.NewIterator(kv.Prefix([]byte("key")))
			if !it.First() {
				return errors.Join(errors.New("the queue is empty too soon"), it.Close())
			}
			return errors.Join(tx.Delete(it.Key()), tx.Put([]byte("taken/"+string(it.Key())), nil), it.Close())
		})
	})
	for i := range jobs {
		m.want["taken/"+numbered(i)] = ""
	}
	m.check()
}

func TestTransactionThatSpoilsItsOwnReadsGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, start, runs := openMirror(t, tiny()), time.Now(), 0
		wantError(t, m.Transact(func(tx *kv.Tx) error {
			runs++
			err := increment(tx, []byte("a"))
			m.put("a", "spoiled")
			return err
		}), kv.ErrConflict)
		if waited := time.Since(start); runs > 10 || waited > 5*time.Second {
			t.Errorf("it gave up after %d runs and %v", runs, waited)
		}
		m.check()
	})
}

func TestTransactEndsWithItsFunction(t *testing.T) {
	m, runs := openMirror(t, tiny()), 0
	wantError(t, m.Transact(func(tx *kv.Tx) error {
		runs++
		return errors.Join(tx.Put([]byte("a"), nil), kv.ErrConflict) // as from another store
	}), kv.ErrConflict)
	func() {
		defer func() { _ = recover() }()
		_ = m.Transact(func(tx *kv.Tx) error { panic(tx.Put([]byte("b"), nil)) })
	}()
	if open := m.Stats().Snapshots; runs != 1 || open != 0 {
		t.Errorf("%d runs, and %d snapshots left open", runs, open)
	}
	m.check()
}

func TestTransactionLimitsAndEnd(t *testing.T) {
	m := openMirror(t, tiny())
	tx, long := m.Begin(), make([]byte, kv.MaxKeySize+1)
	wantError(t, tx.Put(long, nil), kv.ErrTooLarge)
	wantError(t, tx.Delete(long), kv.ErrTooLarge)
	wantError(t, tx.DeleteRange(kv.Range{End: long}), kv.ErrTooLarge)
	must(t, tx.Put([]byte("a"), []byte("1")))
	must(t, tx.Commit())
	m.want["a"] = "1"
	_, err := tx.Get([]byte("a"))
	for _, err := range []error{err, tx.Put(nil, nil), tx.Commit(), tx.NewIterator(kv.Range{}).Close()} {
		wantError(t, err, kv.ErrClosed)
	}
	must(t, tx.Close())
	m.check()

	readOnly := open(t, storeDir, &kv.Options{FS: m.opts.FS, ReadOnly: true})
	must(t, readOnly.Transact(func(tx *kv.Tx) error {
		checkContents(t, tx, m.want)
		wantError(t, tx.Put(nil, nil), kv.ErrReadOnly)
		return nil
	}))
}

func TestSyncedTransactionsShareSyncs(t *testing.T) {
	db := open(t, t.TempDir(), nil)
	const writers, each = 32, 20
	inParallel(t, writers, func(i int) (err error) {
		for range each {
			err = errors.Join(err, db.Transact(func(tx *kv.Tx) error {
				_, err := tx.Has([]byte("read by all"))
				return errors.Join(err, increment(tx, []byte(numbered(i))))
			}))
		}
		return err
	})
	if s := db.Stats(); s.Writes != writers*each || s.Syncs != s.Commits || s.Commits == s.Writes {
		t.Errorf("%d writes took %d commits and %d syncs", s.Writes, s.Commits, s.Syncs)
	}
}

func TestUpdateThatChangesNothingWritesNothing(t *testing.T) {
	m := openMirror(t, tiny())
	m.put("a", "1")
	m.put("empty", "")
	for _, key := range []string{"a", "empty", "absent"} {
		must(t, m.Update([]byte(key), func(old []byte) ([]byte, error) { return old, nil }))
	}
	if writes := m.Stats().Writes; writes != 2 {
		t.Errorf("%d writes", writes)
	}
	must(t, m.Update([]byte("a"), func(old []byte) ([]byte, error) { old[0]++; return old, nil }))
	must(t, m.Update([]byte("new"), func([]byte) ([]byte, error) { return []byte{}, nil }))
	m.want["a"], m.want["new"] = "2", ""
	m.check()
}

func TestBatchCanBeReadBack(t *testing.T) {
	var b kv.Batch
	expires := time.UnixMilli(2e12)
	b.Put([]byte("a"), []byte("1"))
	b.PutUntil([]byte("b"), []byte("2"), expires)
	b.Delete([]byte("c"))
	b.DeleteRange(kv.Range{Start: []byte("d")})
	var got []string
	for op := range b.All() {
		got = append(got, strconv.Itoa(int(op.Kind))+string(op.Key)+string(op.Value)+string(op.Range.Start))
		if op.Expires.Equal(expires) != (string(op.Key) == "b") || op.Range.End != nil {
			t.Errorf("got %+v", op)
		}
	}
	if len(got) != 4 || got[0]+got[1]+got[2]+got[3] != "1a11b22c4d" {
		t.Errorf("got %q", got)
	}
}

func TestRetriesThatWaitForAnUpdateDoNotBlockIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, total := openMirror(t, tiny()), []byte("total")
		inParallel(t, 300, func(i int) error {
			if i == 0 {
				return m.Update(total, func([]byte) ([]byte, error) { time.Sleep(time.Second); return []byte("1"), nil })
			}
			time.Sleep(time.Millisecond)
			key := []byte(numbered(i))
			return m.Transact(func(tx *kv.Tx) error {
				if seen, err := tx.Has(key); seen || err != nil {
					return errors.Join(err, tx.Put(total, nil))
				}
				return errors.Join(m.Put(key, nil), tx.Put(key, nil)) // the first stands for another writer
			})
		})
	})
}

func TestRetryLocksOnlyWhatItTouched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, start, runs := openMirror(t, tiny()), time.Now(), 0
		must(t, m.Transact(func(tx *kv.Tx) error {
			it := tx.NewIterator(kv.Prefix([]byte("a/")))
			it.First()
			m.put([]string{"a/1", "m/1"}[min(runs, 1)], "")
			runs++
			return errors.Join(it.Close(), tx.Put([]byte("z/1"), nil))
		}))
		if runs != 2 || time.Since(start) > 0 {
			t.Errorf("%d runs took %v", runs, time.Since(start))
		}
	})
}

// A worker finishes a job while its lease lasts, and a supervisor requeues one that has no lease.
func TestExpiryAllowsNoWriteSkew(t *testing.T) {
	lease := []byte("lease")
	for name, isHeld := range map[string]func(*kv.Tx) bool{
		"Has":     func(tx *kv.Tx) bool { held, _ := tx.Has(lease); return held },
		"GetMany": func(tx *kv.Tx) bool { values, _ := tx.GetMany([][]byte{lease}); return values[0] != nil },
		"a scan": func(tx *kv.Tx) bool {
			it := tx.NewIterator(kv.Prefix(lease))
			return it.First() && it.Close() == nil
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			m := openMirror(t, tiny())
			must(t, m.PutUntil(lease, nil, time.Now().Add(time.Second)))
			inTime, tooLate := m.Begin(), m.Begin()
			time.Sleep(time.Minute)
			supervisor := m.Begin()
			if !isHeld(inTime) || !isHeld(tooLate) || isHeld(supervisor) {
				t.Fatalf("%s: a transaction sees another time than that of its Begin", name)
			}
			must(t, errors.Join(inTime.Put([]byte("1"), nil), tooLate.Put([]byte("2"), nil), supervisor.Put([]byte("3"), nil)))
			must(t, errors.Join(inTime.Commit(), supervisor.Commit()))
			wantError(t, tooLate.Commit(), kv.ErrConflict)
		})
	}
}

func TestOneTransactionTakesManyJobsInLinearTime(t *testing.T) {
	const jobs = 5000
	m := openMirror(t, &kv.Options{FS: vfs.NewMem(), NoSync: true})
	m.fill(seeded(1), jobs, 100)
	must(t, m.Compact(kv.Range{}))
	tx := m.Begin()
	take := func(want string) {
		it := tx.NewIterator(kv.Prefix([]byte("key")))
		if !it.First() || string(it.Key()) != want {
			t.Fatalf("the first job is %q, want %q (%v)", it.Key(), want, it.Err())
		}
		must(t, errors.Join(tx.Delete(it.Key()), it.Close()))
	}
	for i := range jobs {
		take(numbered(i))
	}
	if s := m.Stats(); s.CacheHits+s.BlockReads > 5*jobs {
		t.Errorf("%d blocks for %d jobs", s.CacheHits+s.BlockReads, jobs)
	}
	must(t, tx.Put([]byte(numbered(77)), nil))
	take(numbered(77))
	must(t, tx.Close())
	m.check()
}
