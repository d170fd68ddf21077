package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
	"golang.org/x/sys/windows"
)

var fullErrors = []error{syscall.ENOSPC, windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL}

// DescriptorLimit returns how many files the process may have open. Windows sets
// no limit that a process is likely to meet.
func DescriptorLimit() int { return 16 << 10 }

// openPath goes through os.Root, which unlike os.OpenFile passes FILE_SHARE_DELETE.
// Without that, a checkpoint's reader would keep the store from deleting its tables.
func openPath(name string, flag int, mode fs.FileMode) (*os.File, error) {
	root, err := os.OpenRoot(filepath.Dir(name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }() // nothing was written to it
	return root.OpenFile(filepath.Base(name), flag, mode)
}

func (d *osDir) open(name string, flag int) (*os.File, error) {
	return d.root.OpenFile(filepath.Base(name), flag, 0)
}

// linkFrom has to go by paths, so it checks that they still led to the two directories.
func (d *osDir) linkFrom(from *osDir, name string) error {
	link := Join(d.root.Name(), name)
	if err := os.Link(Join(from.root.Name(), name), link); err != nil {
		return err
	}
	source, _ := from.root.Stat(name) // after an error, SameFile says no
	target, _ := d.root.Stat(name)
	if !os.SameFile(source, target) {
		return errors.Join(errors.New("a directory has moved"), os.Remove(link))
	}
	return nil
}

// Windows counts no links here, and a new file takes its rights from its directory.
func hasName(*os.File) bool                       { return false }
func copyPermissions(*os.File, fs.FileInfo) error { return nil }

// Lock opens the file without FILE_SHARE_DELETE, so nobody can delete it or move its directory.
func (d *osDir) Lock(name string, shared bool) (io.Closer, error) {
	lock := flock.New(name, flock.SetFlag(os.O_RDWR|os.O_CREATE))
	try := lock.TryLock
	if shared {
		lock = flock.New(name, flock.SetFlag(os.O_RDONLY))
		try = lock.TryRLock
	}
	ok, err := try()
	if err != nil {
		return nil, err
	}
	if !ok {
		return nil, &fs.PathError{Op: "lock", Path: name, Err: ErrLocked}
	}
	return lock, nil
}

func (d *osDir) freeBytes() (int64, bool) {
	var free uint64
	path, err := windows.UTF16PtrFromString(d.root.Name())
	known := err == nil && windows.GetDiskFreeSpaceEx(path, &free, nil, nil) == nil
	return int64(free), known
}
