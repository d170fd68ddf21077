package tests

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

// compacted returns a store of that many keys of 1 KB, all on the last level.
func compacted(t *testing.T, keys int, opts kv.Options) *mirror {
	opts.FS, opts.NoSync = vfs.NewMem(), true
	m := openMirror(t, &opts)
	m.fill(seeded(1), keys, 1000)
	must(t, m.Compact(kv.Range{}))
	return m
}

func firstKey(t *testing.T, db *kv.DB, r kv.Range) string {
	t.Helper()
	it := db.NewIterator(r)
	it.First()
	key := string(it.Key())
	must(t, it.Close())
	return key
}

func TestQueueLeavesTheRestOfTheStoreAlone(t *testing.T) {
	m := compacted(t, 8000, kv.Options{MemtableSize: 1 << 20})
	before := m.Stats()
	job := func(i int) string { return fmt.Sprintf("queue/%06d", i) }
	for i := range 6000 {
		m.put(job(i), "work")
		m.put("a counter", job(i)) // makes every flush span the whole store
		if i >= 500 {
			if got := firstKey(t, m.DB, kv.Prefix([]byte("queue/"))); got != job(i-500) {
				t.Fatalf("took %q, want %q", got, job(i-500))
			}
			m.delete(job(i - 500))
		}
	}
	eventually(t, "the skips have caused a flush", func() bool { return m.Stats().Flushes > before.Flushes })
	if rewritten := m.Stats().CompactionBytes - before.CompactionBytes; rewritten > before.TableBytes/2 {
		t.Errorf("rewrote %d bytes of a store of %d", rewritten, before.TableBytes)
	}
	m.check()
}

func TestSkipsCompactOnlyWhatCanBeDropped(t *testing.T) {
	m := compacted(t, 3000, kv.Options{})
	snapshot := m.NewSnapshot()
	for i := range 200 {
		m.delete(numbered(i))
	}
	must(t, m.Compact(kv.Range{}))
	before := m.Stats().Compactions
	seek := func() {
		for range 1000 {
			if got := firstKey(t, m.DB, kv.Range{}); got != numbered(200) {
				t.Fatalf("the first key is %q", got)
			}
		}
	}
	seek()
	if must(t, m.Settle()); m.Stats().Compactions != before {
		t.Error("compacted entries that a snapshot needs")
	}
	must(t, snapshot.Close())
	eventually(t, "the tombstones are gone", func() bool { seek(); return m.Stats().Tombstones == 0 })
	m.check()
}

func TestSpaceReturnsUnderATrickleOfWrites(t *testing.T) {
	t.Parallel()
	m := compacted(t, 2000, kv.Options{})
	for i := range 2000 {
		m.delete(numbered(i))
	}
	eventually(t, "the space is back", func() bool {
		m.put("heartbeat", "")
		return m.Stats().TableBytes < 10<<10
	})
}

func TestUpdatesDoNotStarveOtherWriters(t *testing.T) {
	db := open(t, storeDir, &kv.Options{FS: vfs.NewMem()})
	var updaters sync.WaitGroup
	var updates atomic.Int64
	var b kv.Batch
	stop := errors.New("the batch got through")
	for _, key := range []string{"a", "a", "b", "c"} {
		b.Put([]byte(key), []byte("stop"))
		updaters.Go(func() {
			for err := error(nil); !errors.Is(err, stop); updates.Add(1) {
				err = db.Update([]byte(key), func(old []byte) ([]byte, error) {
					if string(old) == "stop" {
						return nil, stop
					}
					return []byte("go on"), nil
				})
			}
		})
	}
	eventually(t, "the updates are under way", func() bool { return updates.Load() > 1000 })
	var written atomic.Bool
	updaters.Go(func() { written.Store(db.Write(&b) == nil) })
	eventually(t, "the batch is written", written.Load)
	updaters.Wait()
}

func TestHotRangeGetsIntoAFullCache(t *testing.T) {
	m := compacted(t, 4000, kv.Options{CacheSize: 2 << 20})
	m.check() // fills the cache
	var reads int64
	for range 20 {
		before := m.Stats().BlockReads
		it := m.NewIterator(kv.Range{Start: []byte(numbered(3500)), End: []byte(numbered(3520))})
		for it.Next() {
		}
		must(t, it.Close())
		reads = m.Stats().BlockReads - before
	}
	if reads > 0 {
		t.Errorf("the twentieth scan still read %d blocks", reads)
	}
}

func TestOldSnapshotsOfAHotKey(t *testing.T) {
	db := open(t, storeDir, &kv.Options{FS: vfs.NewMem()})
	snapshots, key := map[*kv.Snapshot]map[string]string{db.NewSnapshot(): {}}, []byte("hot")
	for i := range 5000 {
		if must(t, db.Put(key, fmt.Append(nil, i))); i%700 == 0 {
			snapshots[db.NewSnapshot()] = map[string]string{"hot": fmt.Sprint(i)}
			for s, want := range snapshots {
				checkGetMany(t, s, want, [][]byte{key})
			}
		}
	}
	for s := range snapshots {
		must(t, s.Close())
		buf := []byte("keep")
		_, err := s.AppendValue(buf[:0], key)
		if wantError(t, err, kv.ErrClosed); string(buf) != "keep" {
			t.Fatalf("a closed snapshot wrote %q", buf)
		}
	}
}

func TestStoreStaysPutWhenTheWorkingDirectoryChanges(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home)
	db := open(t, ".", nil)
	t.Chdir(t.TempDir())
	must(t, db.Put([]byte("key"), []byte("value")))
	must(t, db.Flush())
	must(t, db.Close())
	if strays, err := os.ReadDir("."); err != nil || len(strays) > 0 {
		t.Errorf("the new directory has %v, %v", strays, err)
	}
	checkContents(t, open(t, home, nil), map[string]string{"key": "value"})
}

// Anything longer lets the heap of a program that opens many stores run away.
func TestClosedStoreIsFreedByOneCollection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, err := kv.Open(storeDir, tiny())
		must(t, err)
		must(t, db.Put([]byte("key"), nil))
		must(t, db.Flush())
		checkContents(t, db, map[string]string{"key": ""})
		must(t, db.Close())
		closed := weak.Make(db)
		synctest.Wait() // its goroutines have been waited for, but may not have returned
		if runtime.GC(); closed.Value() != nil {
			t.Error("something still holds the store")
		}
	})
}

func TestHotSetGetsIntoACacheThatAScanFilled(t *testing.T) {
	const keys, hot = 12_000, 1000 // the hot blocks take a quarter of the cache, or less
	for name, read := range map[string]func(*kv.DB){
		"polled in a fixed order": func(db *kv.DB) {
			for i := range hot {
				_, err := db.Get([]byte(numbered(keys - 1 - 3*i)))
				must(t, err)
			}
		},
		"scanned again and again": func(db *kv.DB) {
			it := db.NewIterator(kv.Range{Start: []byte(numbered(keys - hot))})
			for it.Next() {
			}
			must(t, it.Close())
		},
	} {
		m := compacted(t, keys, kv.Options{CacheSize: 8 << 20})
		m.check() // fills the cache
		var before, after kv.Stats
		for range 30 {
			before = m.Stats()
			read(m.DB)
			after = m.Stats()
		}
		if reads, hits := after.BlockReads-before.BlockReads, after.CacheHits-before.CacheHits; reads > hits/50 {
			t.Errorf("%s: round 30 had %d cache hits and %d reads", name, hits, reads)
		}
	}
}
