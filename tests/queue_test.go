package tests

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

func TestHeadsOfManyQueuesStayCheapUnderASnapshot(t *testing.T) {
	const queues, jobs = 20, 1500
	m := openMirror(t, &kv.Options{FS: vfs.NewMem(), MemtableSize: 1 << 20, NoSync: true})
	job := func(queue, i int) string { return fmt.Sprintf("queue%02d/%06d", queue, i) }
	for i := range queues * jobs {
		m.put(job(i%queues, i/queues), noise(seeded(i), 100))
	}
	must(t, m.Compact(kv.Range{}))
	m.NewSnapshot() // keeps every taken job in the tables
	for i := range queues * jobs {
		want := job(i%queues, i/queues)
		if got := firstKey(t, m.DB, kv.Prefix([]byte(want[:8]))); got != want {
			t.Fatalf("took %q, want %q", got, want)
		}
		m.delete(want)
	}
	// Passing over the taken jobs would average 45 blocks.
	if s := m.Stats(); (s.CacheHits+s.BlockReads)/(queues*jobs) > 8 {
		t.Errorf("taking %d jobs needed %d blocks", queues*jobs, s.CacheHits+s.BlockReads)
	}
}

// Iterators remember where they found only deleted keys, and must notice any key that comes back.
func TestKeysThatReturnToADeletedStretchAreFound(t *testing.T) {
	const keys = 400
	for seed := range scaled(10, 300) {
		random := seeded(seed)
		m := openMirror(t, &kv.Options{FS: vfs.NewMem(), MemtableSize: 64 << 10 << (seed % 2 * 4), NoSync: true})
		m.fill(random, keys, 10)
		m.NewSnapshot()
		readers, wants := []reader{m.DB}, []map[string]string{m.want}
		for range 1500 {
			switch i := random.IntN(keys); random.IntN(40) {
			case 0:
				for j := i; j < min(i+100, keys); j++ {
					m.delete(numbered(j))
				}
			case 1, 2, 3:
				m.put(numbered(i), "back")
			case 4:
				readers, wants = append(readers, m.NewSnapshot()), append(wants, maps.Clone(m.want))
			default:
				r := random.IntN(len(readers)) * random.IntN(2)
				checkSeeks(t, readers[r], wants[r], numbered(i), numbered(i+random.IntN(keys)))
			}
		}
	}
}

func checkSeeks(t *testing.T, r reader, want map[string]string, from, to string) {
	t.Helper()
	inRange := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(key string) bool { return key < from || key >= to })
	var first, last string
	if len(inRange) > 0 {
		first, last = inRange[0], inRange[len(inRange)-1]
	}
	it := r.NewIterator(kv.Range{Start: []byte(from), End: []byte(to)})
	if it.First(); string(it.Key()) != first {
		t.Fatalf("the first key from %s is %q, want %q", from, it.Key(), first)
	}
	if it.Last(); string(it.Key()) != last {
		t.Fatalf("the last key before %s is %q, want %q", to, it.Key(), last)
	}
	must(t, it.Close())
}

// Each worker puts a job among the deleted ones, and must find one that is no later.
func TestConcurrentWorkersNeverMissAJob(t *testing.T) {
	db := open(t, storeDir, &kv.Options{FS: vfs.NewMem(), MemtableSize: 256 << 10, NoSync: true})
	var workers sync.WaitGroup
	for worker := range 4 {
		workers.Go(func() {
			random := seeded(worker)
			for range scaled(3000, 100_000) {
				key := fmt.Appendf(nil, "%04d/%d", random.IntN(500), worker)
				putErr := db.Put(key, nil)
				it := db.NewIterator(kv.Range{})
				if !it.First() || string(it.Key()) > string(key) {
					t.Errorf("after putting %s, the first key is %q", key, it.Key())
				}
				if err := errors.Join(putErr, it.Close(), db.Delete(key)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
}

func TestScanPassesAHotKeyInOneSeek(t *testing.T) {
	withoutIdleWork(t, func(t *testing.T) {
		m := openMirror(t, &kv.Options{FS: vfs.NewMem(), NoSync: true})
		m.put("a", "")
		m.put("z", "")
		for i := range 2000 {
			m.put("hot", noise(seeded(i), 100))
			m.NewSnapshot() // keeps this version in the table
		}
		must(t, m.Flush())
		checkScan(t, m.NewIterator(kv.Range{}), m.want, func(string) {})
		if s := m.Stats(); s.CacheHits+s.BlockReads > 6 {
			t.Errorf("a scan of three keys needed %d blocks", s.CacheHits+s.BlockReads)
		}
	})
}

func TestManyUpdatesOfOneKeyAllCount(t *testing.T) {
	const goroutines = 2000
	db := open(t, storeDir, &kv.Options{FS: vfs.NewMem(), NoSync: true})
	var all sync.WaitGroup
	for i := range goroutines {
		all.Go(func() {
			grow := func(old []byte) ([]byte, error) { return append(old, '+'), nil }
			if err := errors.Join(db.Update([]byte("shared"), grow), db.Update([]byte(numbered(i)), grow)); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	value, err := db.Get([]byte("shared"))
	if must(t, err); len(value) != goroutines || db.Stats().Writes != 2*goroutines {
		t.Errorf("%d of %d updates counted, in %d writes", len(value), goroutines, db.Stats().Writes)
	}
}
