package salvage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// image is a store's files by name.
type image map[string][]byte

func imageOf(t *testing.T, dir string) image {
	names, err := vfs.OS.List(dir)
	must(t, err)
	files := image{}
	for _, name := range names {
		files[name], err = os.ReadFile(filepath.Join(dir, name))
		must(t, err)
	}
	return files
}

func (files image) named(suffix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

func (files image) with(name string, data []byte) image {
	files = maps.Clone(files)
	if files[name] = data; data == nil {
		delete(files, name)
	}
	return files
}

func (files image) mount(t *testing.T) vfs.FS {
	fsys := vfs.NewMem()
	must(t, fsys.Mkdir("store"))
	for name, data := range files {
		f, err := fsys.Create(filepath.Join("store", name))
		must(t, err)
		_, err = f.WriteAt(data, 0)
		must(t, err, f.Close())
	}
	return fsys
}

// fixture is a store with overwrites and deletions in three tables and a log.
// The oldest table has zeroed sequence numbers and the next has old versions.
type fixture struct {
	files image
	want  map[string]string
	early image // before the first compaction, so all dead but the manifest
}

func newFixture(t *testing.T) fixture {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	db, err := kv.Open(dir, &kv.Options{NoSync: true})
	must(t, err)
	f := fixture{want: map[string]string{}}
	write := func(count int) {
		for range count {
			key, value := fmt.Sprintf("key%03d", random.IntN(400)), fmt.Sprintf("%x", random.Perm(20))
			if f.want[key] = value; random.IntN(4) > 0 {
				must(t, db.Put([]byte(key), []byte(value)))
			} else {
				delete(f.want, key)
				must(t, db.Delete([]byte(key)))
			}
		}
	}
	write(600)
	must(t, db.Flush())
	f.early = imageOf(t, dir)
	write(200)
	must(t, db.Compact(kv.Range{}))
	write(100)
	snapshot := db.NewSnapshot()
	write(100)
	must(t, db.Flush(), snapshot.Close())
	write(60)
	must(t, db.Flush())
	write(20)
	must(t, db.Close())
	f.files = imageOf(t, dir)
	return f
}

func withExpiry(value string, expires time.Time) string {
	if expires.IsZero() {
		return value
	}
	return fmt.Sprint(value, " until ", expires.UnixMilli())
}

// salvage checks that every key that comes out wrong is in a reported range. It
// returns how many are wrong, and how many right ones are in such a range.
func (f fixture) salvage(t *testing.T, fsys vfs.FS) (r *Report, wrong, suspect int) {
	t.Helper()
	dir := t.TempDir()
	r, err := run(t.Context(), fsys, "store", dir)
	must(t, err)
	db, err := kv.Open(dir, &kv.Options{ReadOnly: true})
	must(t, err)
	got, it := map[string]string{}, db.NewIterator(kv.Range{})
	for key, value := range it.All() {
		got[string(key)] = withExpiry(string(value), it.Expiry())
	}
	must(t, it.Close(), db.Verify(), db.Close())
	if r.Keys != int64(len(got)) {
		t.Errorf("reported %d keys of %d", r.Keys, len(got))
	}
	for i := range 400 {
		key := fmt.Sprintf("key%03d", i)
		isReported := slices.ContainsFunc(r.Problems, func(p Problem) bool { return p.Affected != nil && p.Affected.Contains([]byte(key)) })
		switch isWrong := got[key] != f.want[key]; {
		case isWrong && !isReported:
			t.Fatalf("%s is %q, not %q, and the report is %+v", key, got[key], f.want[key], r)
		case isWrong:
			wrong++
		case isReported:
			suspect++
		}
	}
	return r, wrong, suspect
}

func flipped(data []byte, at int) []byte {
	data = bytes.Clone(data)
	data[at] ^= 0x10
	return data
}

func TestEveryWrongKeyIsReported(t *testing.T) {
	t.Run("plain", func(t *testing.T) { damageEachFile(t, newFixture(t)) })
	t.Run("ranges, expiry and ingests", func(t *testing.T) { damageEachFile(t, newHistory(t, 1, kv.Tiered).fixture()) })
}

func damageEachFile(t *testing.T, f fixture) {
	for name, data := range f.files {
		if len(data) == 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			damaged := [][]byte{nil, {}, make([]byte, len(data)), flipped(data, 13), flipped(data, len(data)-1)}
			for at := 0; at < len(data); at += len(data)/7 + 1 {
				damaged = append(damaged, flipped(data, at), data[:at+20])
			}
			for _, data := range damaged {
				f.salvage(t, f.files.with(name, data).mount(t))
			}
		})
	}
}

type badSectorFS struct {
	vfs.FS
	name string
}

func (f badSectorFS) Open(name string) (vfs.File, error) {
	file, err := f.FS.Open(name)
	if filepath.Base(name) == f.name {
		file = badSectorFile{file}
	}
	return file, err
}

type badSectorFile struct{ vfs.File }

func (f badSectorFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset <= 5000 && 5000 < offset+int64(len(p)) {
		return 0, syscall.EIO
	}
	return f.File.ReadAt(p, offset)
}

func TestLossIsNoWiderThanTheDamage(t *testing.T) {
	f := newFixture(t)
	name, log := f.files.named(".sst")[0], f.files.named(".wal")[0]
	table, dead := f.files[name], f.early.named(".sst")[0]
	for title, c := range map[string]struct {
		fsys                 vfs.FS
		problems             int
		maxWrong, maxSuspect int
	}{
		"no damage":       {f.files.mount(t), 0, 0, 0},
		"dead table":      {f.files.with(dead, f.early[dead]).mount(t), 0, 0, 0},
		"footer":          {f.files.with(name, flipped(table, len(table)-1)).mount(t), 1, 0, 0},
		"properties":      {f.files.with(name, table[:len(table)-100]).mount(t), 1, 0, 0},
		"log header":      {f.files.with(log, flipped(f.files[log], 0)).mount(t), 1, 0, 0},
		"one block":       {f.files.with(name, flipped(table, 5000)).mount(t), 1, 40, 60},
		"bad sector":      {badSectorFS{f.files.mount(t), name}, 1, 100, 200},
		"one record":      {f.files.with(log, flipped(f.files[log], 100)).mount(t), 1, 1, 400},
		"other table":     {f.files.with(name, f.early[dead]).mount(t), 1, 400, 400},
		"no manifest":     {f.files.with("MANIFEST", nil).mount(t), 1, 0, 400},
		"old manifest":    {f.files.with("MANIFEST", f.early["MANIFEST"]).mount(t), 1, 0, 400},
		"dead, by record": {f.files.with(dead, f.early[dead]).with("MANIFEST", flipped(f.files["MANIFEST"], 50)).mount(t), 1, 0, 400},
		"dead, unknown":   {f.files.with(dead, f.early[dead]).with("MANIFEST", nil).mount(t), 1, 60, 400},
	} {
		t.Run(title, func(t *testing.T) {
			r, wrong, suspect := f.salvage(t, c.fsys)
			if len(r.Problems) != c.problems || wrong > c.maxWrong || suspect > c.maxSuspect {
				t.Errorf("%d keys are wrong and %d more reported: %+v", wrong, suspect, r)
			}
		})
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := run(ctx, newFixture(t).files.mount(t), "store", t.TempDir()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
