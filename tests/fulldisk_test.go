package tests

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/siftkv/siftkv/internal/smalldisk"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

// fillDisk takes all the free space, and returns the function that gives it back.
func fillDisk(t *testing.T, dir string) (release func()) {
	f, err := os.CreateTemp(dir, "filler")
	must(t, err)
	_, err = io.Copy(f, rand.NewChaCha8([32]byte{}))
	wantError(t, err, syscall.ENOSPC)
	must(t, f.Close())
	return func() { must(t, os.Remove(f.Name())) }
}

// writeUntilFull returns how many of the scattered keys it wrote.
func writeUntilFull(t *testing.T, db *kv.DB) (count int) {
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, 1000)
	for ; ; count++ {
		_, _ = random.Read(value)
		if err := db.Put(scatteredKey(count), value); err != nil {
			wantError(t, err, syscall.ENOSPC)
			return count
		}
	}
}

func checkScattered(t *testing.T, db *kv.DB, count int) {
	t.Helper()
	for i := range count {
		if has, err := db.Has(scatteredKey(i)); !has {
			t.Fatalf("key %d of %d is missing: %v", i, count, err)
		}
	}
	must(t, db.Verify())
}

func TestRealDiskThatTheStoreFilled(t *testing.T) {
	for _, memtableSize := range []int64{1 << 20, 2 << 20, 3 << 20} {
		volume := smalldisk.Dir(t)
		dir := filepath.Join(volume, "store")
		db := open(t, dir, &kv.Options{MemtableSize: memtableSize, NoSync: true})
		count := writeUntilFull(t, db)
		closeErr := db.Close()

		reader := open(t, dir, &kv.Options{ReadOnly: true})
		files, err := filepath.Glob(filepath.Join(dir, "*.sst"))
		if must(t, err); int64(len(files)) != reader.Stats().Tables {
			t.Errorf("%d table files are left for %d tables", len(files), reader.Stats().Tables)
		}
		must(t, errors.Join(closeErr, reader.Close()))

		fillDisk(t, volume)
		db = open(t, dir, nil)
		checkScattered(t, db, count)
		must(t, errors.Join(db.Close(), os.RemoveAll(volume)))
	}
}

func TestRealFullDiskAfterAKill(t *testing.T) {
	volume, live := smalldisk.Dir(t), t.TempDir()
	writeScattered(t, open(t, live, nil), 0, 500, 1, 1000)
	dir := filepath.Join(volume, "store")
	must(t, os.CopyFS(dir, os.DirFS(live))) // what killing the process would leave
	must(t, os.WriteFile(filepath.Join(dir, "000099.sst"), make([]byte, 1<<16), 0o600))
	release := fillDisk(t, volume)

	db := open(t, dir, &kv.Options{MemtableSize: 1 << 20})
	checkScattered(t, db, 500)
	if _, orphan := readImage(t, vfs.OS, dir)["000099.sst"]; orphan {
		t.Error("the half-written table is still there")
	}
	count := writeUntilFull(t, db)
	checkScattered(t, db, count)

	release()
	writeScattered(t, db, count, 3000, 1, 1000)
	must(t, db.Close())
	db = open(t, dir, nil)
	checkScattered(t, db, count+3000)
	if size := db.Stats().MemtableSize; size != 1<<20 {
		t.Errorf("the store remembers a memtable of %d bytes", size)
	}
}

func TestRealDiskAtSeventyPercentCanBeOverwrittenForEver(t *testing.T) {
	for _, style := range styles {
		volume := smalldisk.Dir(t)
		dir, err := vfs.OpenDir(vfs.OS, volume, "")
		must(t, err)
		capacity, _ := dir.FreeBytes()
		must(t, dir.Close())
		keys := int(capacity * 7 / 10 / 1016)
		db := open(t, volume, &kv.Options{NoSync: true, Compaction: style})
		for range 3 {
			writeScattered(t, db, 0, keys, 10, 1000)
		}
		checkScattered(t, db, keys)
		must(t, errors.Join(db.Close(), os.RemoveAll(volume)))
	}
}

func TestRealFullDiskIsFreedByDeleting(t *testing.T) {
	db := open(t, smalldisk.Dir(t), &kv.Options{NoSync: true})
	count := writeUntilFull(t, db)
	wantError(t, db.Put([]byte("key"), make([]byte, 1000)), kv.ErrNoSpace)
	if s := db.Stats(); s.DiskBytes < 50<<20 {
		t.Errorf("the store gave up at %d bytes", s.DiskBytes)
	}
	for i := count / 2; i < count; i++ {
		must(t, db.Delete(scatteredKey(i)))
	}
	writeScattered(t, db, count/2, count/3, 1, 1000)
	checkScattered(t, db, count/2+count/3)
}

func TestRealSmallDiskWithALargeMemtableSize(t *testing.T) {
	db := open(t, smalldisk.Dir(t), &kv.Options{NoSync: true, MemtableSize: 1 << 30})
	writeScattered(t, db, 0, 100, 1, 10)
	if flushes := db.Stats().Flushes; flushes > 0 {
		t.Errorf("100 small writes made %d flushes", flushes)
	}
}
