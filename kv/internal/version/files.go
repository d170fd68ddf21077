package version

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/kv/internal/filepool"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/vfs"
)

// files creates, opens and deletes a store's logs and tables. It is safe for
// concurrent use.
type files struct {
	Dir    *vfs.Dir
	Cache  *sstable.Cache
	Logger *slog.Logger
	// MemtableLimit is the size at which a memtable is full: MemtableSize, unless that
	// is too much for the disk.
	MemtableLimit atomic.Int64

	pool       *filepool.Pool
	lastNumber atomic.Uint64
	removing   sync.WaitGroup

	filesMu  sync.Mutex       // never held during I/O
	obsolete map[string]int64 // the sizes of the files that edits have dropped, until they are deleted
	stuck    map[string]bool  // the files that could not be deleted
	keepAll  bool
}

// NextNumber returns a number above that of every file and run so far.
func (f *files) NextNumber() uint64 { return f.lastNumber.Add(1) }

// TableWriter writes a new table of the store. It ends with Finish or Discard.
type TableWriter struct {
	*sstable.Writer
	files  *files
	number uint64
	file   vfs.File
}

// CreateTable starts a table.
func (f *files) CreateTable(opts sstable.WriterOptions) (*TableWriter, error) {
	number := f.NextNumber()
	file, err := f.Dir.Create(f.Dir.Path(manifest.FileName(number, manifest.TableExt)))
	if err != nil {
		return nil, err
	}
	return &TableWriter{sstable.NewWriter(file, opts), f, number, file}, nil
}

// Finish syncs the table and opens it, for Set.Apply or Set.Discard. If it fails it
// leaves no file behind.
func (w *TableWriter) Finish() (t *Table, err error) {
	if err = w.Writer.Finish(); err == nil {
		err = w.file.Sync()
	}
	if err != nil {
		return nil, errors.Join(err, w.Discard())
	}
	if err = w.file.Close(); err == nil {
		t, err = w.files.openTable(w.number)
	}
	if err != nil {
		w.files.DiscardFile(manifest.FileName(w.number, manifest.TableExt))
	}
	return t, err
}

// Discard deletes the unfinished table.
func (w *TableWriter) Discard() error {
	w.Abandon()
	defer w.files.DiscardFile(manifest.FileName(w.number, manifest.TableExt))
	return w.file.Close()
}

func (f *files) openTable(number uint64) (*Table, error) {
	t := &Table{Number: number}
	path := f.Dir.Path(t.FileName())
	t.file = f.pool.File(path)
	var err error
	t.Reader, err = sstable.Open(t.file, path, f.Cache)
	if err != nil {
		t.file.Retire(func() {})
		return nil, err
	}
	return t, nil
}

// openListed opens a table that the manifest lists, and checks that it is the one described.
func (f *files) openListed(want manifest.Table) (*Table, error) {
	t, err := f.openTable(want.Number)
	if err != nil {
		return nil, f.orMissing(manifest.FileName(want.Number, manifest.TableExt), err)
	}
	if err = t.check(want); err == nil && want.Ranges {
		err = t.readTombstones()
	}
	if err != nil {
		t.file.Retire(func() {})
		return nil, err
	}
	t.ObsoleteBytes = want.ObsoleteBytes
	return t, nil
}

func (t *Table) check(want manifest.Table) error {
	if t.Size != want.Size || t.Fingerprint != want.Fingerprint || want.Ranges != slices.Contains(t.Requires, sstable.FeatureRanges) ||
		!bytes.Equal(t.Smallest, want.Smallest) || !bytes.Equal(t.Largest, want.Largest) {
		return corruption.At(t.Name, 0, "this is not the table that the manifest describes")
	}
	return nil
}

// orMissing turns "no such file" into corruption, for a file that the manifest lists.
func (f *files) orMissing(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return corruption.At(f.Dir.Path(name), 0, "the file is missing, or %s has lost its end", manifest.Name)
	}
	return err
}

// Discard deletes tables that no edit lists.
func (f *files) Discard(tables []*Table) {
	for _, t := range tables {
		t.file.Retire(func() { f.DiscardFile(t.FileName()) })
	}
}

// DiscardFile deletes a file that no edit lists, which is safe even after a failure.
func (f *files) DiscardFile(name string) {
	err := f.Dir.Remove(f.Dir.Path(name))
	f.filesMu.Lock()
	defer f.filesMu.Unlock()
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		delete(f.obsolete, name)
		delete(f.stuck, name)
	} else if !f.stuck[name] {
		f.stuck[name] = true
		f.Logger.Warn("cannot delete an obsolete file", "error", err)
	}
}

// RetryDeletions tries again to delete the files that could not be deleted. On
// Windows, for one, any program that has a file open can prevent that for a while.
func (f *files) RetryDeletions() {
	f.filesMu.Lock()
	names := slices.Collect(maps.Keys(f.stuck))
	f.filesMu.Unlock()
	for _, name := range names {
		f.remove(name)
	}
}

// removeTable deletes a table once the lookups that are reading it have ended.
func (f *files) removeTable(t *Table) {
	t.Uncache()
	t.file.Retire(func() { f.remove(t.FileName()) })
}

// remove deletes an obsolete file, unless the store has failed or is closed.
func (f *files) remove(name string) {
	f.filesMu.Lock()
	if f.keepAll {
		f.filesMu.Unlock()
		return
	}
	f.removing.Add(1)
	defer f.removing.Done()
	f.filesMu.Unlock()
	f.DiscardFile(name)
}

// stopRemoving waits for deletions in flight, and forbids later ones.
func (f *files) stopRemoving() {
	f.filesMu.Lock()
	f.keepAll = true
	f.filesMu.Unlock()
	f.removing.Wait()
}

// markObsolete notes the files that an edit drops from a version.
func (f *files) markObsolete(old *Version, e *manifest.Edit) {
	dropped := map[uint64]bool{}
	for _, number := range e.Removed {
		dropped[number] = true
	}
	for _, t := range e.Added {
		delete(dropped, t.Number)
	}
	f.filesMu.Lock()
	defer f.filesMu.Unlock()
	for _, m := range old.Memtables {
		if m.LogNumber < e.OldestLog {
			f.obsolete[m.LogName()] = m.LogEnd().Length
		}
	}
	for t := range old.allTables() {
		if dropped[t.Number] {
			f.obsolete[t.FileName()] = t.Size
		}
	}
}

// fileNames returns the sorted names of v's logs and tables.
func (v *Version) fileNames() (names []string) {
	for _, m := range v.Memtables {
		names = append(names, m.LogName())
	}
	for t := range v.allTables() {
		names = append(names, t.FileName())
	}
	slices.Sort(names)
	return names
}

// PinnedBytes returns the size of the obsolete files that are still on disk.
func (f *files) PinnedBytes() (sum int64) {
	f.filesMu.Lock()
	defer f.filesMu.Unlock()
	for _, size := range f.obsolete {
		sum += size
	}
	return sum
}
