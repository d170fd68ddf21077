package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// OS is the operating system's file system. Only their owner can read the
// files and directories that it creates.
var OS FS = osFS{}

const (
	fileMode    = 0o600
	dirMode     = 0o700
	createFlags = os.O_RDWR | os.O_CREATE | os.O_EXCL
)

type osFS struct{}

func (osFS) Create(name string) (File, error) {
	return newWritable(openPath(name, createFlags, fileMode))
}
func (osFS) Open(name string) (File, error)       { return newFile(openPath(name, os.O_RDONLY, 0)) }
func (osFS) OpenWrite(name string) (File, error)  { return newWritable(openPath(name, os.O_RDWR, 0)) }
func (osFS) Remove(name string) error             { return os.Remove(name) }
func (osFS) Rename(oldName, newName string) error { return os.Rename(oldName, newName) }
func (osFS) Link(oldName, newName string) error   { return os.Link(oldName, newName) }
func (osFS) Mkdir(dir string) error               { return os.Mkdir(dir, dirMode) }
func (osFS) List(dir string) ([]string, error)    { return entryNames(os.ReadDir(dir)) }

func entryNames(entries []fs.DirEntry, err error) ([]string, error) {
	if err != nil {
		return nil, err
	}
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, nil
}

func (osFS) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(syncDir(f), f.Close())
}

func syncDir(dir *os.File) error {
	if runtime.GOOS == "windows" {
		return nil // Windows cannot sync a directory; NTFS journals its entries.
	}
	err := dir.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // Some file systems, such as squashfs, have no such call.
	}
	return err
}

func (osFS) Lock(name string, shared bool) (io.Closer, error) {
	parent, _ := filepath.Split(name)
	dir, err := openOSDir(parent + ".")
	if err != nil {
		return nil, err
	}
	lock, err := dir.Lock(name, shared)
	return lock, errors.Join(err, dir.Close())
}

type osFile struct {
	*os.File
	hadName bool // when it was opened for writing, on a file system that counts links
}

func newFile(f *os.File, err error) (File, error) {
	if err != nil {
		return nil, err
	}
	return osFile{File: f}, nil
}

func newWritable(f *os.File, err error) (File, error) {
	if err != nil {
		return nil, err
	}
	return osFile{File: f, hadName: hasName(f)}, nil
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// Sync fails for a deleted file. The system would report success, and then drop
// the data when the file is closed.
func (f osFile) Sync() error {
	if f.hadName && !hasName(f.File) {
		return &fs.PathError{Op: "sync", Path: f.Name(), Err: errors.New("the file has been deleted")}
	}
	return syncData(f.File)
}
