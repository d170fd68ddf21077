package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Dir is an FS for the files of one directory, whose paths come from Path.
//
// On OS it holds the directory open, so it keeps to that directory even if
// another is moved to its path. Any other FS is simply given the paths.
type Dir struct {
	FS
	Name string // the directory's path when it was opened
}

// OpenDir opens a directory. If like is not empty and names a file in it, new
// files on OS get that file's permissions and, if the system allows, its owner.
func OpenDir(fsys FS, path, like string) (*Dir, error) {
	path = clean(path)
	if fsys != OS {
		return &Dir{FS: fsys, Name: path}, nil
	}
	dir, err := openOSDir(path)
	if err != nil {
		return nil, err
	}
	dir.like = like
	return &Dir{FS: dir, Name: path}, nil
}

// Path returns the path of a file in the directory.
func (d *Dir) Path(name string) string { return Join(d.Name, name) }

// LinkFrom gives a file of another directory the same name in this one.
func (d *Dir) LinkFrom(from *Dir, name string) error {
	source, sourceIsOS := from.FS.(*osDir)
	if target, isOS := d.FS.(*osDir); isOS && sourceIsOS {
		return target.linkFrom(source, name)
	}
	return d.Link(from.Path(name), d.Path(name))
}

// FreeBytes returns how much more the directory's disk can take, if that is known.
func (d *Dir) FreeBytes() (free int64, known bool) {
	if dir, isOS := d.FS.(*osDir); isOS {
		return dir.freeBytes()
	}
	return 0, false
}

// Close releases the directory.
func (d *Dir) Close() error {
	if dir, isOS := d.FS.(*osDir); isOS {
		return dir.Close()
	}
	return nil
}

// osDir is OS within one open directory. It goes by the last element of each path.
type osDir struct {
	osFS
	root *os.Root
	file *os.File // the same directory, for the calls that os.Root lacks
	like string
}

func openOSDir(path string) (*osDir, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	file, err := root.Open(".")
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return &osDir{root: root, file: file}, nil
}

func (d *osDir) Create(name string) (File, error) { return newWritable(d.create(name)) }
func (d *osDir) Open(name string) (File, error)   { return newFile(d.open(name, os.O_RDONLY)) }
func (d *osDir) Remove(name string) error         { return d.root.Remove(filepath.Base(name)) }
func (d *osDir) List(string) ([]string, error)    { return entryNames(fs.ReadDir(d.root.FS(), ".")) }
func (d *osDir) SyncDir(string) error             { return syncDir(d.file) }
func (d *osDir) Close() error                     { return errors.Join(d.file.Close(), d.root.Close()) }

func (d *osDir) OpenWrite(name string) (File, error) { return newWritable(d.open(name, os.O_RDWR)) }

func (d *osDir) Rename(oldName, newName string) error {
	return d.root.Rename(filepath.Base(oldName), filepath.Base(newName))
}

func (d *osDir) create(name string) (*os.File, error) {
	f, err := d.root.OpenFile(filepath.Base(name), createFlags, fileMode)
	if err != nil {
		return nil, err
	}
	// Without a model, as in a new store, the file stays private.
	if model, missing := d.root.Stat(d.like); missing == nil {
		err = copyPermissions(f, model)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close(), d.Remove(name))
	}
	return f, nil
}
