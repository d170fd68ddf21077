package tests

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/internal/faultfs"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

// noLinks is a file system on which a checkpoint has to copy.
type noLinks struct{ vfs.FS }

func (noLinks) Link(string, string) error { return errors.ErrUnsupported }

// nthBatch gives the writes of batch n, with an empty value for a delete.
func nthBatch(n int) map[string]string {
	random := seeded(n)
	writes := map[string]string{"count": strconv.Itoa(n), numbered(random.IntN(500)): ""}
	for range 3 {
		writes[numbered(random.IntN(500))] = noise(random, 60)
	}
	return writes
}

func writeNthBatch(db *kv.DB, n int) error {
	var b kv.Batch
	for key, value := range nthBatch(n) {
		if value == "" {
			b.Delete([]byte(key))
		} else {
			b.Put([]byte(key), []byte(value))
		}
	}
	return db.Write(&b)
}

// applyBatches takes want on from the batch that it has reached, up to last.
func applyBatches(want map[string]string, last int) map[string]string {
	reached, _ := strconv.Atoi(want["count"])
	for n := reached + 1; n <= last; n++ {
		for key, value := range nthBatch(n) {
			if want[key] = value; value == "" {
				delete(want, key)
			}
		}
	}
	return want
}

func TestCheckpointUnderWrites(t *testing.T) {
	for name, fsys := range map[string]vfs.FS{"links": vfs.NewMem(), "copies": noLinks{vfs.NewMem()}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := open(t, storeDir, &kv.Options{FS: fsys, MemtableSize: 4 << 10, NoSync: true})
			must(t, writeNthBatch(db, 1))
			var written atomic.Int64
			var writer sync.WaitGroup
			defer writer.Wait()
			written.Store(1)
			batches := int64(scaled(6000, 60_000))
			writer.Go(func() {
				for written.Load() < batches {
					if err := writeNthBatch(db, int(written.Load())+1); err != nil {
						t.Error(err)
					}
					written.Add(1)
				}
			})

			// They are read only at the end, when the store has deleted their tables.
			var bounds [][2]int
			for before := int64(0); before < batches; {
				eventually(t, "more is written", func() bool { return written.Load() > before })
				before = written.Load()
				must(t, db.Checkpoint(fmt.Sprint("copies/", len(bounds))))
				bounds = append(bounds, [2]int{int(before), int(written.Load()) + 1})
			}
			must(t, db.Compact(kv.Range{}))
			want := map[string]string{}
			for i, bound := range bounds {
				copied := open(t, fmt.Sprint("copies/", i), &kv.Options{FS: fsys})
				count, err := copied.Get([]byte("count"))
				must(t, err)
				n, _ := strconv.Atoi(string(count))
				if n < bound[0] || n > bound[1] {
					t.Fatalf("a checkpoint made between batches %v has %d", bound, n)
				}
				checkContents(t, copied, applyBatches(want, n))
				must(t, errors.Join(copied.Verify(), writeNthBatch(copied, 0), copied.Compact(kv.Range{}), copied.Close()))
			}
			checkContents(t, db, applyBatches(want, int(batches)))
			must(t, db.Verify())
		})
	}
}

const backupBatches = 300

// storeOnDisk returns an open store with tables and unflushed writes.
func storeOnDisk(t *testing.T, fsys vfs.FS) (db *kv.DB, dir string) {
	dir = t.TempDir()
	db = open(t, dir, &kv.Options{FS: fsys, NoSync: true})
	for n := 1; n <= backupBatches; n++ {
		if must(t, writeNthBatch(db, n)); n == backupBatches-10 {
			must(t, db.Compact(kv.Range{}))
		}
	}
	return db, dir
}

func TestCheckpointLinksTablesOnly(t *testing.T) {
	for fsys, links := range map[vfs.FS]bool{vfs.OS: true, noLinks{vfs.OS}: false} {
		target := t.TempDir()
		db, dir := storeOnDisk(t, fsys)
		must(t, db.Checkpoint(target))
		files := readImage(t, fsys, target)
		for name := range files {
			original, err := os.Stat(filepath.Join(dir, name))
			must(t, err)
			copied, err := os.Stat(filepath.Join(target, name))
			must(t, err)
			if linked := os.SameFile(original, copied); linked != (links && filepath.Ext(name) == ".sst") {
				t.Errorf("%s is linked: %v, on a file system with links: %v", name, linked, links)
			}
		}
		wantError(t, db.Checkpoint(target), fs.ErrExist)
		wantError(t, db.Checkpoint(dir), fs.ErrExist)
		files.checkUnchanged(t, fsys, target)
		checkContents(t, open(t, target, nil), applyBatches(map[string]string{}, backupBatches))
	}
}

const readerDirVariable = "SIFT_TEST_READER_DIR"

// TestReadOnlyProcessesShareAStore runs itself as each reader, which says when
// it has the store open and keeps it so until its input ends.
func TestReadOnlyProcessesShareAStore(t *testing.T) {
	if dir := os.Getenv(readerDirVariable); dir != "" {
		db := open(t, dir, &kv.Options{ReadOnly: true})
		fmt.Println("open")
		_, err := io.ReadAll(os.Stdin)
		checkContents(t, db, applyBatches(map[string]string{}, backupBatches))
		must(t, errors.Join(err, db.Verify(), db.Close()))
		return
	}
	t.Parallel()
	checkpoint := t.TempDir()
	db, closed := storeOnDisk(t, vfs.OS)
	startReader(t, closed)()
	must(t, errors.Join(db.Checkpoint(checkpoint), db.Close()))
	for _, dir := range []string{closed, checkpoint} {
		before := readImage(t, vfs.OS, dir)
		readers := []func(){startReader(t, dir), startReader(t, dir), startReader(t, dir)}
		readers[0]()
		before.checkUnchanged(t, vfs.OS, dir)

		// The others keep no writer out, and go on seeing what that deletes.
		writer := open(t, dir, nil)
		must(t, errors.Join(writer.DeleteRange(kv.Range{}), writer.Compact(kv.Range{}), writer.Close()))
		before = readImage(t, vfs.OS, dir)
		readers[1]()
		readers[2]()
		before.checkUnchanged(t, vfs.OS, dir)
	}
}

func startReader(t *testing.T, dir string) (finish func()) {
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), readerDirVariable+"="+dir)
	input, err := cmd.StdinPipe()
	must(t, err)
	pipe, err := cmd.StdoutPipe()
	must(t, errors.Join(err, cmd.Start()))
	output := bufio.NewReader(pipe)
	first, _ := output.ReadString('\n') // on an error, it is not "open"
	finish = func() {
		must(t, input.Close())
		rest, err := io.ReadAll(output)
		if err = errors.Join(err, cmd.Wait()); err != nil || first != "open\n" {
			t.Fatalf("a reader failed: %v\n%s%s", err, first, rest)
		}
	}
	if first != "open\n" {
		finish()
	}
	return finish
}

// frozen is a file system that fails the test at any attempt to change it.
type frozen struct {
	vfs.FS
	t *testing.T
}

func (f frozen) refuse(name string) error {
	f.t.Errorf("tried to change %s", name)
	return fs.ErrPermission
}

func (f frozen) Create(name string) (vfs.File, error)    { return nil, f.refuse(name) }
func (f frozen) OpenWrite(name string) (vfs.File, error) { return nil, f.refuse(name) }
func (f frozen) Remove(name string) error                { return f.refuse(name) }
func (f frozen) Rename(name, _ string) error             { return f.refuse(name) }
func (f frozen) Link(_, name string) error               { return f.refuse(name) }
func (f frozen) Mkdir(name string) error                 { return f.refuse(name) }
func (f frozen) SyncDir(name string) error               { return f.refuse(name) }

func (f frozen) Lock(name string, _ bool) (io.Closer, error) { return nil, f.refuse(name) }

func TestReadOnlyOnAFileSystemThatRefusesChanges(t *testing.T) {
	for _, crashed := range []bool{false, true} {
		s := newSpecimen(t, filterblock.Bloom(10), crashed)
		for _, files := range []image{s.image, s.without("LOCK"), s.with("000099.sst", "left by a crash")} {
			db := open(t, storeDir, &kv.Options{FS: frozen{files.mount(t), t}, ReadOnly: true, Filter: filterblock.Ribbon(8)})
			var b kv.Batch
			b.Delete(nil)
			for _, err := range []error{
				db.Put(nil, nil), db.Delete(nil), db.Write(&b), db.Sync(), db.Flush(), db.Settle(), db.Compact(kv.Range{}),
				db.Update(nil, func([]byte) ([]byte, error) { return nil, nil }),
				db.PutUntil(nil, nil, time.Now()), db.DeleteRange(kv.Range{}),
				db.Transact(func(tx *kv.Tx) error { return tx.Put(nil, nil) }),
				db.Ingest(func(in *kv.Ingester) error { return in.Put(nil, nil) }),
			} {
				wantError(t, err, kv.ErrReadOnly)
			}
			checkContents(t, db, s.states[len(s.states)-1])
			must(t, errors.Join(db.Refresh(), db.Verify(), db.Close()))
		}
	}
}

// That is how to back up a crashed store without changing it.
func TestCheckpointOfAReadOnlyStore(t *testing.T) {
	s := newSpecimen(t, filterblock.Bloom(10), true)
	fsys := s.mount(t)
	must(t, open(t, storeDir, &kv.Options{FS: fsys, ReadOnly: true}).Checkpoint("copy"))
	s.checkUnchanged(t, fsys, storeDir)
	checkContents(t, open(t, "copy", &kv.Options{FS: fsys}), s.states[len(s.states)-1])
}

func TestBackupSharesNoFile(t *testing.T) {
	target := t.TempDir()
	db, dir := storeOnDisk(t, vfs.OS)
	must(t, db.Backup(target))
	for name := range readImage(t, vfs.OS, target) {
		original, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		copied, err := os.Stat(filepath.Join(target, name))
		if must(t, err); os.SameFile(original, copied) {
			t.Errorf("%s is a hard link", name)
		}
	}
	checkContents(t, open(t, target, nil), applyBatches(map[string]string{}, backupBatches))
}

func TestBackupRefusesACorruptTable(t *testing.T) {
	s := newSpecimen(t, filterblock.Bloom(10), false)
	for _, name := range s.ending(".sst") {
		fsys := s.with(name, flipped(s.image[name], 20, 1)).mount(t)
		if !isDamageIn(t, open(t, storeDir, &kv.Options{FS: fsys, ReadOnly: true}).Backup("copy"), name) {
			t.Errorf("%s was backed up with a flipped bit", name)
		}
		image{}.checkUnchanged(t, fsys, "copy")
	}
}

// On Windows, a program that opens a file without FILE_SHARE_DELETE keeps it from
// being deleted under any of its names. Virus scanners do, and so did Sift's own
// readers of a checkpoint, whose tables are hard links to the store's.
func TestTablesThatWindowsKeptOpenAreDeletedLater(t *testing.T) {
	t.Parallel()
	fsys := faultfs.New()
	fsys.LinksBlock = true
	m := openMirror(t, &kv.Options{FS: fsys})
	m.fill(seeded(1), 100, 50)
	must(t, errors.Join(m.Flush(), m.Checkpoint("checkpoint")))
	reader := open(t, "checkpoint", &kv.Options{FS: fsys, ReadOnly: true})
	must(t, m.Compact(kv.Range{}))
	if tables := m.files().ending(".sst"); len(tables) != 2 {
		t.Fatalf("the checkpoint's reader should hold one dead table, but there are %v", tables)
	}
	checkContents(t, reader, m.want)
	must(t, reader.Close())
	eventually(t, "the dead table is deleted", func() bool { return len(m.files().ending(".sst")) == 1 })
}
