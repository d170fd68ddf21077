package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Join returns the path of a name in dir. Unlike filepath.Join it leaves ".."
// to the operating system, where "link/.." is the parent of the link's target.
func Join(dir, name string) string {
	if dir == "." {
		return name
	}
	if dir == filepath.VolumeName(dir) || os.IsPathSeparator(dir[len(dir)-1]) {
		return dir + name
	}
	return dir + string(filepath.Separator) + name
}

// clean is filepath.Clean, except for a path whose meaning that could change.
func clean(path string) string {
	if slices.Contains(strings.Split(filepath.ToSlash(path), "/"), "..") {
		return strings.TrimRightFunc(path, func(r rune) bool { return r == '/' || r == filepath.Separator })
	}
	return filepath.Clean(path)
}

// MakeDir makes a directory and any missing parents, durably. Each is synced
// before the next is made in it, so an attempt that is cut short leaves only the
// deepest one unsynced, and that is where the next attempt starts.
func MakeDir(fsys FS, dir string) error {
	dir = clean(dir)
	parent, _ := filepath.Split(dir)
	parent = clean(parent)
	_, err := fsys.List(dir)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := MakeDir(fsys, parent); err != nil {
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

// volumeEntries are what operating systems put at the root of a new volume.
var volumeEntries = []string{
	"lost+found", ".snapshot", ".zfs", // Linux, and file servers
	".fseventsd", ".Spotlight-V100", ".Trashes", ".TemporaryItems", ".DS_Store", // macOS
	"System Volume Information", "$RECYCLE.BIN", // Windows
}

// CheckEmpty returns an error that matches fs.ErrExist unless a directory's
// names, as FS.List gives them, are at most those of a newly formatted volume.
func CheckEmpty(names []string) error {
	for _, name := range names {
		if !slices.Contains(volumeEntries, name) {
			return fmt.Errorf("the directory is not empty, since it has %q: %w", name, fs.ErrExist)
		}
	}
	return nil
}
