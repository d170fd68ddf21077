package vfs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Join returns the path of a name in dir. Unlike filepath.Join it leaves ".."
// to the operating system, where "link/.." is the parent of the link's target.
func Join(dir, name string) string {
	if dir == filepath.VolumeName(dir) || os.IsPathSeparator(dir[len(dir)-1]) {
		return dir + name
	}
	return dir + string(filepath.Separator) + name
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
