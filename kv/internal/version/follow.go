package version

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// A read-only store takes no lock, so a writer may be at work in another process.
// Tables never change, and logs and the manifest only grow or are replaced whole. The
// reader keeps its files open, so it can still read one that the writer has deleted.

// ErrStale means that a read-only store had closed a file which the writer has since deleted.
var ErrStale = errors.New("the store's writer has replaced a file that was not held open: call Refresh, or raise MaxOpenFiles")

// Refresh lets a read-only store catch up with its writer. If it fails, readers go on
// seeing what they did.
func (s *Set) Refresh() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Closing() {
		return ErrClosed
	}
	if !s.readOnly {
		return nil
	}
	l := newLoader(s)
	defer l.close()
	return untilSettled(func() (wal.End, error) {
		names, err := s.Dir.List(s.Dir.Name)
		if err == nil && !slices.Contains(names, manifest.Name) {
			if err = s.checkNoStore(names); err == nil {
				err = fmt.Errorf("no store there: %w", fs.ErrNotExist)
			}
		}
		if err == nil {
			err = l.load(names)
		}
		return l.manifestEnd, err
	})
}

// untilSettled repeats a read that the writer may have disturbed, which returns where the
// manifest ended. A fault is real if it shows twice in the same place with the same manifest.
func untilSettled(read func() (wal.End, error)) error {
	var lastEnd wal.End
	for lastFault := ""; ; {
		end, err := read()
		if !errors.Is(err, corruption.ErrCorrupt) && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, ErrStale) ||
			end == lastEnd && err.Error() == lastFault {
			return err
		}
		lastEnd, lastFault = end, err.Error()
	}
}

// readManifest reads the manifest as it is on disk now.
func (f *files) readManifest() (m *manifest.Manifest, store *manifest.Edit, err error) {
	err = untilSettled(func() (_ wal.End, err error) {
		m, store, err = manifest.Load(f.Dir, f.Dir.Name)
		return wal.End{}, err
	})
	return m, store, err
}

// openBesideWriter opens a log or a table. One that is missing is not lost if the
// manifest has stopped listing it.
func (f *files) openBesideWriter(path string) (vfs.File, error) {
	file, err := f.Dir.Open(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	number, _, _ := manifest.ParseFileName(filepath.Base(path))
	_, store, manifestErr := f.readManifest()
	if manifestErr != nil ||
		slices.ContainsFunc(store.Added, func(t manifest.Table) bool { return t.Number == number }) ||
		slices.ContainsFunc(store.Logs, func(log manifest.Log) bool { return log.Number == number }) {
		return nil, err
	}
	return nil, ErrStale
}
