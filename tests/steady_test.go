package tests

import (
	"maps"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

// handleCount is a file system that counts its open files.
type handleCount struct {
	vfs.FS
	now, most atomic.Int32
}

type countedHandle struct {
	vfs.File
	count *handleCount
}

func countHandles(opts *kv.Options) *handleCount {
	c := &handleCount{FS: opts.FS}
	opts.FS = c
	return c
}

func (c *handleCount) Create(name string) (vfs.File, error)    { return c.add(c.FS.Create(name)) }
func (c *handleCount) Open(name string) (vfs.File, error)      { return c.add(c.FS.Open(name)) }
func (c *handleCount) OpenWrite(name string) (vfs.File, error) { return c.add(c.FS.OpenWrite(name)) }

func (c *handleCount) add(f vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	for now := c.now.Add(1); ; {
		if most := c.most.Load(); now <= most || c.most.CompareAndSwap(most, now) {
			return countedHandle{f, c}, nil
		}
	}
}

func (f countedHandle) Close() error {
	f.count.now.Add(-1)
	return f.File.Close()
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools take two collections to empty
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func (m *mirror) files() image { return readImage(m.t, m.opts.FS, storeDir) }

// checkNoOrphans needs a store at rest, with no iterator open.
func (m *mirror) checkNoOrphans() {
	m.t.Helper()
	if files, tables := m.files(), int(m.Stats().Tables); len(files.ending(".sst")) != tables || len(files) != tables+3 {
		m.t.Fatalf("a store of %d tables, a log, a manifest and a lock has the files %v", tables, files.ending(""))
	}
}

func TestResourcesLevelOff(t *testing.T) {
	const keys = 3000
	opts := tiny()
	opts.CacheSize = 64 << 10
	goroutines, handles, random := runtime.NumGoroutine(), countHandles(opts), seeded(1)
	m := openMirror(t, opts)
	var earlyHeap int64
	for round := range scaled(12, 200) {
		snapshot := m.NewSnapshot()
		for i := range 2 * keys {
			if key := numbered(random.IntN(keys)); i%3 == 0 {
				m.delete(key)
			} else {
				m.put(key, noise(random, 20+random.IntN(160)))
			}
			if i%100 == 0 {
				it := m.NewIterator(kv.Range{})
				it.SeekGE([]byte(numbered(random.IntN(keys))))
				must(t, it.Close())
			}
		}
		must(t, snapshot.Close())
		checkContents(t, m.DB, m.want)
		m.checkSettlesSmall()
		m.checkNoOrphans()

		// The files are in the heap too, so a leak of any kind shows here.
		heap := liveHeap()
		if round < 3 {
			earlyHeap = max(earlyHeap, heap)
		} else if heap > earlyHeap+512<<10 {
			t.Fatalf("round %d: the heap has grown from %d to %d bytes", round, earlyHeap, heap)
		}
		if s := m.Stats(); int64(handles.now.Load()) > s.Tables+2 || s.CacheBytes > opts.CacheSize || runtime.NumGoroutine() > goroutines+3 {
			t.Fatalf("round %d: %d open files for %d tables, %d bytes cached, %d goroutines after %d",
				round, handles.now.Load(), s.Tables, s.CacheBytes, runtime.NumGoroutine(), goroutines)
		}
	}
	m.check()
	must(t, m.Close())
	eventually(t, "the workers end", func() bool { return runtime.NumGoroutine() <= goroutines })
}

func TestManifestStaysSmall(t *testing.T) {
	// This is room for a full level 0 and a few tables more. The manifest may grow
	// to twice its state, and the zeros ahead of it double that.
	const stateBytes = 4 << 10
	t.Parallel()
	m := openMirror(t, tiny())
	for i := range scaled(2000, 20_000) {
		m.put(numbered(i%500), "value")
		must(t, m.Flush())
		if i%700 == 699 {
			m.reopen()
		}
		if i%50 == 0 {
			if size := len(m.files()["MANIFEST"]); size > manifestSlack+4*stateBytes {
				t.Fatalf("the manifest has %d bytes after %d flushes", size, i)
			}
		}
	}
	must(t, m.Settle())
	m.checkNoOrphans()
	m.check()
}

func TestManifestShrinksWithTheStore(t *testing.T) {
	for _, reopen := range []bool{false, true} {
		withoutIdleWork(t, func(t *testing.T) {
			m := openMirror(t, tiny())
			// Long keys make each table's entry in the manifest long.
			for i := range 2000 {
				must(t, m.Put([]byte(numbered(i)+strings.Repeat("k", 1000)), nil))
			}
			must(t, m.Compact(kv.Range{}))
			if reopen {
				m.reopen()
			}
			before := len(m.files()["MANIFEST"])
			must(t, m.DeleteRange(kv.Range{}))
			must(t, m.Flush())
			must(t, m.Settle())
			if after := len(m.files()["MANIFEST"]); before < 4*manifestSlack || after > manifestSlack {
				t.Errorf("the manifest went from %d bytes to %d", before, after)
			}
			m.reopen()
			m.check()
		})
	}
}

func TestMoreTablesThanDescriptors(t *testing.T) {
	t.Parallel()
	opts := tiny()
	opts.MemtableSize, opts.MaxOpenFiles, opts.CacheSize = 2<<10, 16, 1
	handles := countHandles(opts)
	m := openMirror(t, opts)
	for seed := range 2 {
		m.fill(seeded(seed), 3000, 100)
		checkContents(t, m.DB, m.want)
		m.reopen()
	}
	must(t, m.Compact(kv.Range{}))
	m.check()
	// The directory and the lock take four more.
	if tables, most := m.Stats().Tables, handles.most.Load()+4; tables < 100 || int(most) > opts.MaxOpenFiles {
		t.Fatalf("%d tables took %d descriptors", tables, most)
	}
}

func TestIteratorPinsOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	m, random := openMirror(t, tiny()), seeded(1)
	m.fill(random, 1000, 100)
	must(t, m.Compact(kv.Range{}))
	own, original, it := m.files().ending(".sst"), maps.Clone(m.want), m.NewIterator(kv.Range{})
	for range 20 {
		m.fill(random, 1000, 100)
	}
	must(t, m.Compact(kv.Range{}))
	if others := m.files().without(own...).ending(".sst"); len(others) != int(m.Stats().Tables) {
		t.Fatalf("beside the iterator's there are %d files for %d tables", len(others), m.Stats().Tables)
	}
	checkScan(t, it, original, func(string) {})
	m.checkNoOrphans()
}

// checkScan calls visit with each key, compares the scan with want and closes it.
func checkScan(t *testing.T, it *kv.Iterator, want map[string]string, visit func(key string)) {
	t.Helper()
	got := map[string]string{}
	for key, value := range it.All() {
		visit(string(key))
		got[string(key)] = string(value)
	}
	if must(t, it.Close()); !maps.Equal(got, want) {
		t.Fatalf("a scan gave %d keys that are not the %d it began with", len(got), len(want))
	}
}
