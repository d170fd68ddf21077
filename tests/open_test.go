package tests

import (
	"bytes"
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

// failToOpen returns the error from Open, which must fail for readers and for
// writers, change nothing, and leave the lock free.
func failToOpen(t *testing.T, files image) (err error) {
	t.Helper()
	fsys := files.mount(t)
	for _, readOnly := range []bool{true, false, false} {
		if _, err = kv.Open(storeDir, &kv.Options{FS: fsys, ReadOnly: readOnly}); err == nil || errors.Is(err, kv.ErrLocked) {
			t.Fatalf("Open gave %v", err)
		}
		files.checkUnchanged(t, fsys, storeDir)
	}
	return err
}

func TestNewerFormatsAreRefusedByName(t *testing.T) {
	s := newSpecimen(t, filterblock.Bloom(10), false)
	refused := func(err error, texts ...string) {
		t.Helper()
		wantError(t, err, errors.ErrUnsupported)
		wantText(t, err, texts...)
	}
	for name := range s.without("LOCK") {
		refused(failToOpen(t, forgeVersion(s.image, name, 7)), name, "version 7", "version 1")
	}
	refused(failToOpen(t, forgeRecords(t, s.image, "MANIFEST", func(record string) string {
		return strings.Replace(record, `{"settings":`, `{"requires":["time-travel"],"settings":`, 1)
	})), "MANIFEST", "time-travel")
	refused(failToOpen(t, forgeRecords(t, s.image, s.newestLog(), func(record string) string {
		return record[:8] + "\x09" + record[9:]
	})), s.newestLog(), "kind 9")

	files, table := oneTable(t, filterblock.Bloom(10), 1)
	refused(failToOpen(t, forgeProperties(t, files, table, `"bloom"`, `"cubes"`)), table, "cubes")
	refused(failToOpen(t, forgeProperties(t, files, table, `{`, `{"requires":["time-travel"],`)), table, "time-travel")
	refused(failToOpen(t, forgeProperties(t, files, table, `{`, `{"re\u0071uires":["time-travel"],`)), table, "time-travel")
	refused(failToOpen(t, forgeProperties(t, files, table, `{`, `{"entries":"many","requires":["time-travel"],`)), table, "time-travel")

	// An entry's kind is in the byte before its key, and shows once it is read.
	key := []byte(numbered(5))
	db := open(t, storeDir, &kv.Options{FS: forgeBlocks(files, table, func(offset int, block []byte) {
		if offset == 0 {
			block[bytes.Index(block, key)-1] = 9
		}
	}).mount(t)})
	_, err := db.Get(key)
	it := db.NewIterator(kv.Range{})
	for it.Next() {
	}
	for _, err := range []error{err, it.Close(), db.Verify(), db.Compact(kv.Range{})} {
		refused(err, table, "kind 9")
	}
}

func TestOpenNeverStartsAfreshAmongStoreFiles(t *testing.T) {
	s := newSpecimen(t, filterblock.Bloom(10), false)
	orphans := s.without("MANIFEST")
	for _, files := range []image{
		orphans,
		orphans.without(s.ending(".sst")...),
		orphans.without(s.ending(".wal")...),
		orphans.with("MANIFEST", ""),
		orphans.with("MANIFEST.new", s.image["MANIFEST"]),
		{"LOCK": "", "MANIFEST": "another program's"},
		{"LOCK": "", "CURRENT": "MANIFEST-000002\n", "000005.sst": "another program's"},
	} {
		isDamageIn(t, failToOpen(t, files), "MANIFEST")
		isDamageIn(t, failToOpen(t, files.without("LOCK")), "MANIFEST")
	}
}

func TestOpenWithBadOptionsOrNoStoreMakesNothing(t *testing.T) {
	fsys := vfs.NewMem()
	for _, opts := range []kv.Options{{ReadOnly: true}, {MemtableSize: 1}, {CacheSize: -1}, {Filter: filterblock.Bloom(0)}} {
		opts.FS = fsys
		if _, err := kv.Open(storeDir, &opts); err == nil {
			t.Fatalf("%+v opened a store", opts)
		}
		_, err := fsys.List(storeDir)
		wantError(t, err, fs.ErrNotExist)
	}
}

func TestStoreLeavesOtherFilesAlone(t *testing.T) {
	others := image{}
	for _, name := range []string{"notes.txt", "1.sst", "0000001.wal", "+00001.sst", "000001.sst.bak", "000002.SST", "000003.log", "MANIFEST.old"} {
		others[name] = "not the store's"
	}
	opts := tiny()
	opts.FS = others.mount(t)
	m := openMirror(t, opts)
	for range 2 {
		m.fill(seeded(1), 1000, 50)
		must(t, m.Compact(kv.Range{}))
		opts.MemtableSize *= 2 // so that Open writes a new manifest
		m.reopen()
	}
	m.check()
	now := readImage(t, opts.FS, storeDir)
	for name, data := range others {
		if now[name] != data {
			t.Errorf("%s now holds %q", name, now[name])
		}
	}
}

// Earlier versions refuse any feature that is listed, by its name.
func TestNewFeaturesAreListedAsRequired(t *testing.T) {
	for _, c := range []struct {
		opts          kv.Options
		valueBytes    int
		file, feature string
	}{
		{kv.Options{}, 100, "", ""},
		{kv.Options{}, 5000, ".sst", "large-values"},
		{kv.Options{Compression: kv.Zstd}, 100, "MANIFEST", "zstd"},
		{kv.Options{Compaction: kv.Tiered}, 100, "MANIFEST", "tiered-compaction"},
		{kv.Options{Filter: filterblock.Bloom(10).PrefixOnly(), Prefix: filterblock.FixedPrefix(2)}, 100, "MANIFEST", "prefix-only-filters"},
	} {
		c.opts.FS, c.opts.MemtableSize = vfs.NewMem(), 16<<10
		db := open(t, storeDir, &c.opts)
		writeScattered(t, db, 0, 200_000/c.valueBytes, 1, c.valueBytes)
		must(t, errors.Join(db.Flush(), db.Settle(), db.Close()))
		files := readImage(t, c.opts.FS, storeDir)
		for _, name := range files.ending(c.file) {
			listed := strings.Contains(files[name], `"requires":["`+c.feature)
			if listed != (c.feature != "") {
				t.Errorf("%s lists the feature %q: %v", name, c.feature, listed)
			}
		}
	}
}

func TestCloseLeavesNoLongLogToReplay(t *testing.T) {
	withoutIdleWork(t, func(t *testing.T) {
		m := openMirror(t, &kv.Options{FS: vfs.NewMem(), NoSync: true})
		m.fill(seeded(1), 3000, 1000)
		if m.reopen(); m.Stats().MemtableBytes != 0 {
			t.Errorf("Open replayed %d bytes", m.Stats().MemtableBytes)
		}
		m.check()
	})
}
