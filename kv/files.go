package kv

import (
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/siftkv/siftkv/internal/cache"
	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/internal/filepool"
	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/vfs"
)

const (
	lockName = manifest.LockName
	tableExt = manifest.TableExt
	logExt   = manifest.LogExt

	notThisTable = "this is not the table that the manifest describes"
)

var fileName, parseFileName = manifest.FileName, manifest.ParseFileName

// files names, opens and deletes a store's numbered files.
type files struct {
	fs         vfs.FS
	dir        string
	logger     *slog.Logger
	pool       *filepool.Pool
	cache      *cache.Cache
	lastNumber atomic.Uint64

	removeMu sync.RWMutex
	keeping  bool
}

func newFiles(dir string, opts Options) *files {
	return &files{
		fs: opts.FS, dir: dir, logger: opts.Logger,
		pool:  filepool.New(opts.FS, opts.MaxOpenFiles-otherOpenFiles),
		cache: cache.New(opts.CacheSize),
	}
}

func (f *files) path(number uint64, ext string) string {
	return filepath.Join(f.dir, fileName(number, ext))
}

// Create implements compaction.Files.
func (f *files) Create() (uint64, vfs.File, error) {
	number := f.lastNumber.Add(1)
	file, err := f.fs.Create(f.path(number, tableExt))
	return number, file, err
}

// Open implements compaction.Files. Releasing the table deletes it.
func (f *files) Open(number uint64) (*levels.Table, error) {
	name := f.path(number, tableExt)
	file := f.pool.File(name)
	r, err := sstable.Open(file, name, f.cache)
	if err != nil {
		file.Retire()
		return nil, err
	}
	return &levels.Table{Reader: r, Number: number, Release: func() {
		file.Retire()
		r.Uncache()
		f.Remove(number)
	}}, nil
}

// openAll opens tables, several at a time if there are many.
func (f *files) openAll(wanted []manifest.Table) ([]*levels.Table, []error) {
	const tablesEach, maxHelpers = 32, 7
	tables, errs := make([]*levels.Table, len(wanted)), make([]error, len(wanted))
	var taken atomic.Int64
	open := func() {
		for i := int(taken.Add(1) - 1); i < len(wanted); i = int(taken.Add(1) - 1) {
			tables[i], errs[i] = f.Open(wanted[i].Number)
		}
	}
	var helpers sync.WaitGroup
	for range min(len(wanted)/tablesEach, maxHelpers) {
		helpers.Go(open)
	}
	open()
	helpers.Wait()
	return tables, errs
}

// verifyTable opens the table again, because the descriptor in use would go on
// reading a file that has been deleted or replaced.
func (f *files) verifyTable(t *levels.Table) error {
	file := f.pool.File(t.Name)
	defer file.Retire()
	r, err := sstable.Open(file, t.Name, f.cache)
	if err != nil {
		return err
	}
	if r.Fingerprint != t.Fingerprint {
		return corruption.At(t.Name, 0, notThisTable)
	}
	return r.Verify()
}

// Remove implements compaction.Files.
func (f *files) Remove(number uint64) { f.remove(f.path(number, tableExt)) }

// remove deletes a dead file. If that fails, the next Open tries again.
func (f *files) remove(name string) {
	f.removeMu.RLock()
	defer f.removeMu.RUnlock()
	if f.keeping {
		return
	}
	if err := f.fs.Remove(name); err != nil {
		f.logger.Warn("cannot delete a dead file", slog.Any("error", err))
	}
}

// keepAll waits for deletions in flight and forbids later ones.
func (f *files) keepAll() {
	f.removeMu.Lock()
	defer f.removeMu.Unlock()
	f.keeping = true
}

// makeDir makes a directory and any missing parents, durably. Each is synced
// before the next is made in it, so an attempt that is cut short leaves only the
// deepest one unsynced, and that is where the next attempt starts.
func makeDir(fsys vfs.FS, dir string) error {
	parent := filepath.Dir(dir)
	_, err := fsys.List(dir)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := makeDir(fsys, parent); err != nil {
			return err
		}
		if err := fsys.Mkdir(dir); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	} else if err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// Even if it was there, a process that was killed may only just have made
	// it. A parent that is unreadable or read-only was set up by someone else.
	if err := fsys.SyncDir(parent); !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
		return err
	}
	return nil
}
