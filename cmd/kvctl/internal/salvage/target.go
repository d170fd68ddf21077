package salvage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

// target is the directory of the new store. It holds the directory open and
// deletes only through that handle, so it cannot delete another store's files
// if its path is repointed.
type target struct {
	path    string
	root    *os.Root
	info    fs.FileInfo
	created bool // the directory did not exist before
}

// openTarget creates the directory, or checks that it is empty.
func openTarget(path string) (*target, error) {
	_, err := os.Stat(path)
	t := &target{path: path, created: errors.Is(err, fs.ErrNotExist)}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	t.root, err = os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	names, listErr := t.list()
	if len(names) > 0 {
		listErr = fmt.Errorf("%s is not empty", path)
	}
	t.info, err = t.root.Stat(".")
	if err := cmp.Or(listErr, err); err != nil {
		return nil, errors.Join(err, t.root.Close())
	}
	return t, nil
}

// list returns the directory's names, except those such as lost+found that
// belong to the volume.
func (t *target) list() (names []string, err error) {
	entries, err := fs.ReadDir(t.root.FS(), ".")
	for _, e := range entries {
		if vfs.CheckEmpty([]string{e.Name()}) != nil {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// openStore creates a store in a subdirectory, or for "" in the target itself.
func (t *target) openStore(subdir string, opts *kv.Options) (*kv.DB, error) {
	if err := checkNotMoved(t.path, t.info); err != nil {
		return nil, err
	}
	if subdir == "" {
		return kv.Open(t.path, opts)
	}
	return kv.Open(vfs.Join(t.path, subdir), opts)
}

// close keeps the new store only if the salvage succeeded, since half a store
// could be mistaken for a whole one. It returns the salvage's final result.
func (t *target) close(result error) error {
	moved := checkNotMoved(t.path, t.info)
	result = cmp.Or(result, moved)
	// If the directory is locked, the files in it are another process's.
	if result == nil || errors.Is(result, kv.ErrLocked) {
		return errors.Join(result, t.root.Close())
	}
	names, err := t.list()
	for _, name := range names {
		err = errors.Join(err, t.root.RemoveAll(name))
	}
	err = errors.Join(err, t.root.Close())
	if t.created && moved == nil {
		err = errors.Join(err, os.Remove(t.path))
	}
	return errors.Join(result, err)
}

// isWithin reports whether path, which need not exist yet, is dir or lies below
// it. It leaves symbolic links and ".." to the operating system.
func isWithin(path string, dir fs.FileInfo) (bool, error) {
	path, info, err := existingAncestor(path)
	if err != nil {
		return false, err
	}
	for !os.SameFile(info, dir) {
		path = vfs.Join(path, "..")
		parent, _ := os.Stat(path) // nil if it is out of reach, which dir is not
		if parent == nil || os.SameFile(parent, info) {
			return false, nil
		}
		info = parent
	}
	return true, nil
}

// existingAncestor drops the last elements of path until it exists.
func existingAncestor(path string) (string, fs.FileInfo, error) {
	info, err := os.Stat(path)
	parent, name := filepath.Split(strings.TrimRight(filepath.ToSlash(path), "/"))
	if !errors.Is(err, fs.ErrNotExist) || name == "" || name == ".." || path == "." {
		return path, info, err
	}
	return existingAncestor(cmp.Or(parent, "."))
}
