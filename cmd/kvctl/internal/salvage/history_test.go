package salvage

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
)

// history writes to a store and to a model of it.
type history struct {
	t      *testing.T
	dir    string
	db     *kv.DB
	random *rand.Rand
	want   map[string]string
}

func keyOf(i int) []byte { return fmt.Appendf(nil, "key%03d", i) }

func emptyHistory(t *testing.T, seed uint64, style kv.Compaction) *history {
	h := &history{t: t, dir: t.TempDir(), random: rand.New(rand.NewPCG(seed, 2)), want: map[string]string{}}
	var err error
	h.db, err = kv.Open(h.dir, &kv.Options{NoSync: true, Compaction: style, MemtableSize: 2 << 20})
	must(t, err)
	t.Cleanup(func() { _ = h.db.Close() }) // fixture has usually closed it
	return h
}

// newHistory mixes all kinds of write. It ends with range tombstones in a table and in the log.
func newHistory(t *testing.T, seed uint64, style kv.Compaction) *history {
	h := emptyHistory(t, seed, style)
	h.put(h.db, 500)
	must(t, h.db.Compact(kv.Range{}))
	for range 4 {
		h.put(h.db, 30)
		h.deleteRange(h.db, h.random.IntN(400), 1+h.random.IntN(20))
		h.put(h.db, 30)
		if h.random.IntN(2) == 0 {
			must(t, h.db.Flush())
		} else {
			h.ingest()
		}
	}
	h.put(h.db, 10)
	h.deleteRange(h.db, h.random.IntN(400), 10)
	h.put(h.db, 10)
	return h
}

type writer interface {
	PutUntil(key, value []byte, expires time.Time) error
	DeleteRange(r kv.Range) error
}

// put writes keys that never expire, will expire or have expired, a few with large values.
func (h *history) put(w writer, count int) {
	for range count {
		key, value := keyOf(h.random.IntN(400)), fmt.Sprintf("%x", h.random.Perm(20))
		if h.random.IntN(50) == 0 {
			value = strings.Repeat(value, 200)
		}
		expires := []time.Time{{}, {}, time.UnixMilli(1<<42 + h.random.Int64N(1<<30)), time.UnixMilli(5)}[h.random.IntN(4)]
		must(h.t, w.PutUntil(key, []byte(value), expires))
		h.want[string(key)] = withExpiry(value, expires)
		if expires.Equal(time.UnixMilli(5)) {
			delete(h.want, string(key))
		}
	}
}

func (h *history) deleteRange(w writer, first, count int) {
	must(h.t, w.DeleteRange(kv.Range{Start: keyOf(first), End: keyOf(first + count)}))
	for i := range count {
		delete(h.want, string(keyOf(first+i)))
	}
}

func (h *history) ingest() {
	must(h.t, h.db.Ingest(func(in *kv.Ingester) error {
		h.deleteRange(in, h.random.IntN(400), 10)
		h.put(in, 40)
		return nil
	}))
}

func (h *history) fixture() fixture {
	must(h.t, h.db.Close())
	return fixture{files: imageOf(h.t, h.dir), want: h.want}
}

func TestRangeDeletesAndExpiriesSurvive(t *testing.T) {
	for seed := range uint64(12) {
		f := newHistory(t, seed, []kv.Compaction{kv.Leveled, kv.Tiered}[seed%2]).fixture()
		if r, _, _ := f.salvage(t, f.files.mount(t)); len(r.Problems) > 0 {
			t.Errorf("seed %d: an intact store gave %+v", seed, r)
		}
		for _, damaged := range [][]byte{nil, flipped(f.files[manifest.Name], 50)} {
			if r, wrong, _ := f.salvage(t, f.files.with(manifest.Name, damaged).mount(t)); wrong > 0 {
				t.Errorf("seed %d: without the manifest, %d keys are wrong: %+v", seed, wrong, r)
			}
		}
	}
}

func (files image) rangeTable(t *testing.T) string {
	_, store, err := manifest.Load(files.mount(t), "store")
	must(t, err)
	i := slices.IndexFunc(store.Added, func(table manifest.Table) bool { return table.Ranges })
	if i < 0 {
		t.Fatal("the store has no table of range tombstones")
	}
	return manifest.FileName(store.Added[i].Number, manifest.TableExt)
}

func TestOnlyTheNewestRangeTableCounts(t *testing.T) {
	h := emptyHistory(t, 1, kv.Leveled)
	h.put(h.db, 2000)
	must(t, h.db.Compact(kv.Range{}))
	h.deleteRange(h.db, 100, 5)
	must(t, h.db.Flush())
	early := imageOf(t, h.dir)
	for i := range 5 {
		h.want[string(keyOf(100+i))] = "again"
		must(t, h.db.Put(keyOf(100+i), []byte("again")))
	}
	// The first drops the tombstone, and the second clears the sequence numbers.
	must(t, h.db.Compact(kv.Range{}))
	h.put(h.db, 20)
	must(t, h.db.Compact(kv.Range{}))
	h.deleteRange(h.db, 200, 5)
	must(t, h.db.Flush())
	f := h.fixture()

	old, newest := early.rangeTable(t), f.files.rangeTable(t)
	bare := f.files.with(manifest.Name, nil)
	table := f.files[newest]
	for title, files := range map[string]image{
		"an old one lingers":    bare.with(old, early[old]),
		"it has lost its end":   bare.with(newest, table[:len(table)-50]),
		"a later one is empty":  bare.with("000999.sst", []byte{}),
		"the manifest is whole": f.files.with(old, early[old]),
	} {
		if r, wrong, _ := f.salvage(t, files.mount(t)); wrong > 0 {
			t.Errorf("%s: %d keys are wrong: %+v", title, wrong, r)
		}
	}
}

// crashInIngest returns the files as a crash leaves them while an ingest overwrites every key.
func (h *history) crashInIngest() (files image) {
	errCrash := errors.New("crash")
	err := h.db.Ingest(func(in *kv.Ingester) error {
		for i := range 400 {
			must(h.t, in.Put(keyOf(i), make([]byte, 8<<10)))
		}
		files = imageOf(h.t, h.dir)
		return errCrash
	})
	if !errors.Is(err, errCrash) || len(files.named(".sst")) < len(imageOf(h.t, h.dir).named(".sst"))+2 {
		h.t.Fatalf("want a finished and an unfinished table among %v: %v", files.named(".sst"), err)
	}
	return files
}

func TestUncommittedIngestStaysOut(t *testing.T) {
	h := emptyHistory(t, 1, kv.Tiered)
	h.put(h.db, 1)
	must(t, h.db.Delete(keyOf(0)), h.db.Flush())
	h.put(h.db, 3000)
	must(t, h.db.Flush())
	idle := fixture{files: h.crashInIngest(), want: maps.Clone(h.want)}
	h.put(h.db, 5)
	busy := fixture{files: h.crashInIngest(), want: h.want}

	for title, c := range map[string]struct {
		fixture
		name string
		data []byte
	}{
		"no damage":                    {idle, "none", nil},
		"a table is missing":           {idle, idle.files.named(".sst")[0], nil},
		"an early edit is corrupt":     {idle, manifest.Name, flipped(idle.files[manifest.Name], 50)},
		"only the log is left to tell": {busy, manifest.Name, nil},
	} {
		if r, wrong, _ := c.salvage(t, c.files.with(c.name, c.data).mount(t)); wrong > 1 {
			t.Errorf("%s: %d keys are wrong: %+v", title, wrong, r)
		}
	}
}

func TestIngestWhoseEditIsLostComesBack(t *testing.T) {
	h := emptyHistory(t, 1, kv.Leveled)
	before := imageOf(t, h.dir)
	h.ingest()
	h.put(h.db, 5)
	f := h.fixture()
	if r, wrong, _ := f.salvage(t, f.files.with(manifest.Name, before[manifest.Name]).mount(t)); wrong > 0 {
		t.Errorf("%d keys are wrong: %+v", wrong, r)
	}
}

func TestSettingsAreKept(t *testing.T) {
	fsys, dir := vfs.NewMem(), t.TempDir()
	db, err := kv.Open("store", &kv.Options{FS: fsys, Compaction: kv.Tiered, Compression: kv.Zstd})
	must(t, err)
	must(t, db.Close())
	_, err = run(t.Context(), fsys, "store", dir)
	must(t, err)
	db, err = kv.Open(dir, nil)
	must(t, err)
	if s := db.Stats(); s.Compaction != kv.Tiered || s.Compression != kv.Zstd {
		t.Errorf("the new store is %v and %v", s.Compaction, s.Compression)
	}
	must(t, db.Close())
}

// A crash can leave a table of range tombstones that the store had stopped using.
func TestLeftOverRangeTombstonesSpareLaterKeys(t *testing.T) {
	h := emptyHistory(t, 1, kv.Leveled)
	h.put(h.db, 500)
	must(t, h.db.Compact(kv.Range{}))
	snapshot := h.db.NewSnapshot() // keeps the tombstone until its table is copied
	h.deleteRange(h.db, 100, 10)
	before := imageOf(t, h.dir)
	must(t, h.db.Flush())
	leftOver := imageOf(t, h.dir)
	maps.DeleteFunc(leftOver, func(name string, _ []byte) bool {
		return before[name] != nil || !strings.HasSuffix(name, manifest.TableExt)
	})
	must(t, errors.Join(snapshot.Close(), h.db.Compact(kv.Range{})))
	h.put(h.db, 2000)
	must(t, h.db.Compact(kv.Range{}))

	f := h.fixture()
	if maps.Copy(f.files, leftOver); len(leftOver) != 1 {
		t.Fatalf("the flush made %d tables", len(leftOver))
	}
	if r, wrong, _ := f.salvage(t, f.files.with(manifest.Name, nil).mount(t)); wrong > 0 {
		t.Errorf("%d keys are wrong: %+v", wrong, r)
	}
}
