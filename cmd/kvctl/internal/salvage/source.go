package salvage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/siftkv/siftkv/vfs"
)

// sourceFS is the operating system's file system, but it refuses to go on once
// the store's path leads to another directory. Otherwise a salvage could mix the
// files of two stores.
type sourceFS struct {
	vfs.FS
	dir  string
	info fs.FileInfo // of dir, when the salvage began
}

func (s sourceFS) Open(name string) (vfs.File, error) {
	file, err := s.FS.Open(name)
	moved := checkNotMoved(s.dir, s.info)
	switch {
	case moved == nil:
		return file, err
	case err == nil:
		return nil, errors.Join(moved, file.Close())
	}
	return nil, moved
}

// checkNotMoved returns an error unless path still leads to the same directory.
// The error never matches fs.ErrNotExist, which would mean a missing file.
func checkNotMoved(path string, before fs.FileInfo) error {
	if now, err := os.Stat(path); err != nil || !os.SameFile(before, now) {
		return fmt.Errorf("%s was moved or replaced during the salvage", path)
	}
	return nil
}
