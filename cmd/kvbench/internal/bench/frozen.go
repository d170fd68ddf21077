package bench

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"sync"

	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
)

// frozenFS shows each file of a store as it was when it was first opened, so that every
// pass opens the same store whatever its writer does. Tables never change, and one that
// is held open outlives its deletion. Logs and the manifest are kept in memory.
type frozenFS struct {
	vfs.FS
	mu    sync.Mutex
	files map[string]frozenFile
}

func newFrozenFS() *frozenFS { return &frozenFS{FS: vfs.OS, files: map[string]frozenFile{}} }

// List gives only the manifest. A reader looks at the other names just to see whether the
// manifest has fallen behind them, which this one soon does.
func (f *frozenFS) List(string) ([]string, error) { return []string{manifest.Name}, nil }

func (f *frozenFS) Open(name string) (vfs.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if file, ok := f.files[name]; ok {
		return file, nil
	}
	file, err := f.FS.Open(name)
	if err != nil {
		return nil, err
	}
	frozen := frozenFile{File: file}
	if filepath.Ext(name) != manifest.TableExt {
		if frozen.contents, err = readWhole(file); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	f.files[name] = frozen
	return frozen, nil
}

func readWhole(file vfs.File) (*bytes.Reader, error) {
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.NewSectionReader(file, 0, size))
	return bytes.NewReader(data), err
}

// close lets go of all the files.
func (f *frozenFS) close() (err error) {
	for _, file := range f.files {
		err = errors.Join(err, file.File.Close())
	}
	return err
}

type frozenFile struct {
	vfs.File
	contents *bytes.Reader // nil for a table
}

func (f frozenFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.contents != nil {
		return f.contents.ReadAt(p, offset)
	}
	return f.File.ReadAt(p, offset)
}

func (f frozenFile) Size() (int64, error) {
	if f.contents != nil {
		return f.contents.Size(), nil
	}
	return f.File.Size()
}

// Fd is for coldFS.
func (f frozenFile) Fd() uintptr { return f.File.(interface{ Fd() uintptr }).Fd() }

// Close leaves the file open for the next pass.
func (frozenFile) Close() error { return nil }
