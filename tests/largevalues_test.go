package tests

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

var compressions = []kv.Compression{kv.Snappy, kv.Zstd, kv.NoCompression}

func TestKeysOfLargeValuesCostNoRead(t *testing.T) {
	m, random := openMirror(t, &kv.Options{FS: vfs.NewMem(), CacheSize: 1}), seeded(1)
	for i := range 100 {
		m.put(numbered(i), noise(random, []int{120 << 10, 120 << 10, 10}[i%3]))
	}
	must(t, m.Compact(kv.Range{}))
	it := m.NewIterator(kv.Range{})
	for _, move := range []func() bool{it.Next, it.Prev} {
		keys := 0
		for ; move(); keys++ {
			if has, err := m.Has(it.Key()); !has {
				t.Fatalf("Has(%s) gave %v", it.Key(), err)
			}
		}
		if keys != 100 {
			t.Fatalf("listed %d keys", keys)
		}
	}
	listing := m.Stats().BytesRead
	if listing > 20<<10 {
		t.Errorf("listing the keys read %d bytes", listing)
	}
	if !it.SeekGE([]byte(numbered(3))) || string(it.Value()) != m.want[numbered(3)] || m.Stats().BytesRead > listing+121<<10 {
		t.Errorf("asking for one value read %d bytes", m.Stats().BytesRead-listing)
	}
	must(t, it.Close())
	m.check()
}

func TestCompressionCanChangeAtAnyOpen(t *testing.T) {
	m, random := openMirror(t, &kv.Options{FS: vfs.NewMem(), MemtableSize: 1 << 20}), seeded(1)
	words := strings.Fields("a lookup should touch the disk only where the key is, and filters say where it is not")
	// The last two are cut into several pieces.
	for i, size := range append(slices.Repeat([]int{0, 100, 100, 2047, 2048, 5000, 70_000}, 30), 1<<20, 5<<19) {
		var text strings.Builder
		for text.Len() < size {
			text.WriteString(words[random.IntN(len(words))] + " ")
		}
		m.put(numbered(i), text.String()[:size])
	}
	sizes := map[kv.Compression]int64{}
	for _, compression := range append(compressions, kv.Zstd, "") {
		m.opts.Compression = compression
		m.reopen()
		m.check()
		must(t, m.Compact(kv.Range{}))
		m.check()
		sizes[compression] = m.Stats().TableBytes
	}
	if sizes[kv.Zstd] > sizes[kv.Snappy]*3/4 || sizes[kv.Snappy] > sizes[kv.NoCompression]*3/4 || sizes[""] != sizes[kv.Zstd] {
		t.Errorf("the tables took %v", sizes)
	}
}

func TestCorruptLargeValuesGiveErrCorrupt(t *testing.T) {
	for _, compression := range compressions {
		m, random := openMirror(t, &kv.Options{FS: vfs.NewMem(), Compression: compression}), seeded(1)
		for i := range 12 {
			m.put(numbered(i), strings.Repeat(noise(random, 50), []int{1, 50, 100}[i%3]))
		}
		must(t, errors.Join(m.Compact(kv.Range{}), m.Close()))
		s := &specimen{image: m.files(), states: []map[string]string{m.want}}
		s.damage(t, s.ending(".sst")[0], false)
	}
}

func TestHugeValueIsCopiedOnce(t *testing.T) {
	const size = 32 << 20
	db := open(t, t.TempDir(), &kv.Options{MemtableSize: 1 << 20, NoSync: true})
	value := []byte(noise(seeded(1), size))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(t, errors.Join(db.Put([]byte("huge"), value), db.Compact(kv.Range{}), db.Verify()))
	runtime.ReadMemStats(&after)
	// Under the race detector, pools drop what they are given.
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size*5/2 {
		t.Errorf("writing, compacting and verifying %d bytes allocated %d", size, allocated)
	}
	got, err := db.Get([]byte("huge"))
	if must(t, err); !bytes.Equal(got, value) {
		t.Error("the value has changed")
	}
}

func TestMemtableSizeCountsTheWholeMemtable(t *testing.T) {
	withoutIdleWork(t, func(t *testing.T) {
		const limit = 8 << 20
		for _, valueBytes := range []int{0, 100, 30_000} {
			db := open(t, t.TempDir(), &kv.Options{MemtableSize: limit, NoSync: true})
			before := liveHeap()
			for i := 0; db.Stats().MemtableBytes < limit*2/3; i++ {
				writeScattered(t, db, i*20, 20, 1, valueBytes)
			}
			if heap, counted := liveHeap()-before, db.Stats().MemtableBytes; heap > counted+limit/8 {
				t.Errorf("with values of %d bytes, the memtable counts %d bytes and takes %d", valueBytes, counted, heap)
			}
			must(t, db.Close())
		}
	})
}

func TestSmallStoresAreSmallAndShareACache(t *testing.T) {
	withoutIdleWork(t, func(t *testing.T) {
		const stores = 20
		cache, before := kv.NewCache(1<<20), liveHeap()
		var all []*kv.DB
		for range stores {
			db := open(t, t.TempDir(), &kv.Options{Cache: cache, NoSync: true})
			writeScattered(t, db, 0, 2000, 1, 100)
			must(t, db.Flush())
			checkScattered(t, db, 2000)
			writeScattered(t, db, 0, 2000, 1, 100)
			all = append(all, db)
		}
		if each := (liveHeap() - before) / stores; each > 2<<20 {
			t.Errorf("each store takes %d bytes of heap", each)
		}
		if size := cache.Size(); size < 1<<19 || size > 1<<20 || all[0].Stats().CacheBytes != size {
			t.Errorf("the cache holds %d bytes, and a store says %d", size, all[0].Stats().CacheBytes)
		}
		for _, db := range all {
			must(t, db.Close())
		}
		if cache.Size() != 0 {
			t.Errorf("closed stores still have %d bytes cached", cache.Size())
		}
	})
}
