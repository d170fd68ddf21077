//go:build unix

package tests

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

// openOnDisk opens a store that flushes often, and reopens its tables all the time.
func openOnDisk(t *testing.T, dir string) *mirror {
	opts := &kv.Options{MemtableSize: 4 << 10, NoSync: true, MaxOpenFiles: 1, CacheSize: 1}
	return &mirror{DB: open(t, dir, opts), t: t, opts: opts, want: map[string]string{}}
}

func checkStoreAt(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	db := open(t, dir, &kv.Options{ReadOnly: true})
	checkContents(t, db, want)
	must(t, errors.Join(db.Verify(), db.Close()))
}

func TestStoreKeepsToTheDirectoryThatItOpened(t *testing.T) {
	// Each puts the store "other" at the path "store", and returns where the open one is now.
	for name, swap := range map[string]func() (string, error){
		"moved": func() (string, error) {
			return "old", errors.Join(os.Rename("real", "old"), os.Rename("other", "real"))
		},
		"symlink repointed": func() (string, error) {
			return "real", errors.Join(os.Remove("store"), os.Symlink("other", "store"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(t, errors.Join(os.Mkdir("real", 0o700), os.Symlink("real", "store")))
			m, other := openOnDisk(t, "store"), openOnDisk(t, "other")
			m.fill(seeded(1), 200, 50)
			other.fill(seeded(2), 200, 50)
			must(t, errors.Join(m.Settle(), other.Close()))
			before := readImage(t, vfs.OS, "other")

			now, err := swap()
			must(t, err)
			must(t, m.Checkpoint("checkpoint"))
			checkStoreAt(t, "checkpoint", m.want)
			for round := range 3 { // enough edits to have the manifest rewritten
				m.fill(seeded(3+round), 1000, 50)
			}
			must(t, m.Compact(kv.Range{}))
			m.check()
			must(t, m.Close())

			before.checkUnchanged(t, vfs.OS, "store")
			checkStoreAt(t, now, m.want)
		})
	}
}

func TestDeletedStoreLeavesItsSuccessorAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	deleted := openOnDisk(t, "store")
	must(t, os.RemoveAll("store"))
	successor := openOnDisk(t, "store")
	successor.fill(seeded(1), 200, 50)
	must(t, successor.Close())
	before := readImage(t, vfs.OS, "store")

	if cmp.Or(deleted.Put([]byte("key"), nil), deleted.Flush()) == nil || deleted.Close() == nil {
		t.Error("the deleted store gave no error")
	}
	before.checkUnchanged(t, vfs.OS, "store")
}

func TestDeletingFilesOfAnOpenStoreIsAnError(t *testing.T) {
	for _, pattern := range []string{"", "*.wal", "*.sst", "MANIFEST"} {
		for _, noSync := range []bool{false, true} {
			dir := t.TempDir()
			db := open(t, dir, &kv.Options{NoSync: noSync})
			must(t, errors.Join(db.Put([]byte("old"), nil), db.Compact(kv.Range{})))
			paths, err := filepath.Glob(filepath.Join(dir, pattern))
			must(t, errors.Join(err, os.RemoveAll(paths[0])))

			putErr := db.Put([]byte("new"), nil)
			if logIsGone := pattern == "" || pattern == "*.wal"; putErr == nil && logIsGone && !noSync {
				t.Errorf("without %q, a Put was acknowledged as durable", pattern)
			}
			if db.Close() == nil {
				t.Errorf("without %q, Close gave no error (NoSync: %v)", pattern, noSync)
			}
		}
	}
}

func TestLockOutlastsItsFile(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir, nil)
	must(t, os.Remove(filepath.Join(dir, "LOCK")))
	reader := open(t, dir, &kv.Options{ReadOnly: true})
	_, err := kv.Open(dir, nil)
	wantError(t, err, kv.ErrLocked)
	must(t, first.Close())
	must(t, open(t, dir, nil).Close()) // which the reader does not prevent
	must(t, reader.Close())
}

func TestPathsMeanWhatTheKernelMeans(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home)
	must(t, errors.Join(os.MkdirAll("volume/app", 0o700), os.Symlink("volume/app", "link")))
	m := openOnDisk(t, "volume/store")
	m.fill(seeded(1), 200, 50)
	must(t, m.Close())

	type wrapped struct{ vfs.FS }
	for _, fsys := range []vfs.FS{vfs.OS, wrapped{vfs.OS}} {
		for cwd, parent := range map[string]string{"link": "../", ".": "link/../"} {
			t.Chdir(filepath.Join(home, cwd)) // which also sets $PWD, as a shell would
			db := open(t, parent+"store", &kv.Options{FS: fsys})
			checkContents(t, db, m.want)
			must(t, errors.Join(db.Checkpoint(parent+"copies/first"), db.Close()))
			checkStoreAt(t, filepath.Join(home, "volume/copies/first"), m.want)
			must(t, os.RemoveAll(filepath.Join(home, "volume/copies")))
		}
	}
	if names, err := vfs.OS.List(home); err != nil || len(names) != 2 {
		t.Errorf("beside the link and the volume there are now %q, %v", names, err)
	}
}

// Build tools and model caches lay out read-only data this way.
func TestStoreMadeOfSymlinksOpens(t *testing.T) {
	blobs, links := t.TempDir(), t.TempDir()
	m := openOnDisk(t, blobs)
	m.fill(seeded(1), 200, 50)
	must(t, m.Close())
	for name := range readImage(t, vfs.OS, blobs) {
		must(t, os.Symlink(filepath.Join(blobs, name), filepath.Join(links, name)))
	}
	checkStoreAt(t, links, m.want)
}

func TestCheckpointToANewVolume(t *testing.T) {
	volume := t.TempDir()
	must(t, os.Mkdir(filepath.Join(volume, "lost+found"), 0o700))
	db, _ := storeOnDisk(t, vfs.OS)
	must(t, db.Checkpoint(volume))
	checkStoreAt(t, volume, applyBatches(map[string]string{}, backupBatches))
	_, err := os.Stat(filepath.Join(volume, "lost+found"))
	must(t, err)
}

func TestNewFilesTakeTheManifestsModeAndOwner(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	checkFiles := func(mode fs.FileMode, uid, gid int) {
		t.Helper()
		for name := range readImage(t, vfs.OS, dir) {
			info, err := os.Stat(filepath.Join(dir, name))
			must(t, err)
			if owner := info.Sys().(*syscall.Stat_t); info.Mode() != mode || int(owner.Uid) != uid || int(owner.Gid) != gid {
				t.Errorf("%s is %v %d:%d, want %v %d:%d", name, info.Mode(), owner.Uid, owner.Gid, mode, uid, gid)
			}
		}
	}
	m := openOnDisk(t, dir)
	m.fill(seeded(1), 200, 50)
	must(t, m.Close())
	info, err := os.Stat(filepath.Join(dir, "MANIFEST"))
	must(t, err)
	uid, gid := os.Geteuid(), int(info.Sys().(*syscall.Stat_t).Gid)
	checkFiles(0o600, uid, gid)

	if uid == 0 {
		uid, gid = 1234, 5678
	}
	must(t, os.Remove(filepath.Join(dir, "LOCK")))
	for name := range readImage(t, vfs.OS, dir) {
		must(t, errors.Join(os.Chmod(filepath.Join(dir, name), 0o660), os.Chown(filepath.Join(dir, name), uid, gid)))
	}
	m = openOnDisk(t, dir)
	for i := range 150 { // enough edits to have the manifest rewritten
		m.put(numbered(i), strings.Repeat("v", 50))
		must(t, m.Flush())
	}
	must(t, errors.Join(m.Compact(kv.Range{}), m.Close()))
	checkFiles(0o660, uid, gid)
}
