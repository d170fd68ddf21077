// Package faultfs is a file system for tests, in which any call can fail and
// the power can go at any moment.
//
// A vfs.NewMem plays the system's cache and answers every call. Beside it, FS
// keeps what the disk holds for certain, and the changes since. As on Windows,
// an open file can be neither renamed, replaced nor removed.
package faultfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/siftkv/siftkv/vfs"
)

// ErrInUse is the error for renaming, replacing or removing an open file.
var ErrInUse = errors.New("the file is in use")

// FS implements vfs.FS.
type FS struct {
	// LinksBlock extends that rule to a file's other names, as Windows does for a
	// file that was opened without FILE_SHARE_DELETE. Set it before the first call.
	LinksBlock bool

	mu      sync.Mutex
	hook    Hook
	cache   vfs.FS
	names   entries   // as the cache has them
	durable entries   // as the disk has them for certain
	pending []entries // the changes in between, each atomic and within one directory
	open    map[string]int
	refused []error
}

// entries maps clean paths to what they name. In a change, nil removes the name.
type entries map[string]*node

func (e entries) apply(change entries) {
	for name, n := range change {
		if e[name] = n; n == nil {
			delete(e, name)
		}
	}
}

// New returns an empty file system.
func New() *FS {
	return &FS{cache: vfs.NewMem(), names: entries{}, durable: entries{}, open: map[string]int{}}
}

// Beside returns the same files as another process has them, with a hook of its own.
// Files that it has open can still be removed through f. It cannot be crashed.
func (f *FS) Beside() *FS {
	other := New()
	other.cache = f.cache
	return other
}

func (f *FS) record(change entries) {
	f.names.apply(change)
	f.pending = append(f.pending, change)
}

// Create implements vfs.FS.
func (f *FS) Create(name string) (vfs.File, error) { return f.openFile(Create, name, f.cache.Create) }

// Open implements vfs.FS.
func (f *FS) Open(name string) (vfs.File, error) { return f.openFile(Open, name, f.cache.Open) }

// OpenWrite implements vfs.FS.
func (f *FS) OpenWrite(name string) (vfs.File, error) {
	return f.openFile(Open, name, f.cache.OpenWrite)
}

func (f *FS) openFile(kind Kind, name string, open func(string) (vfs.File, error)) (opened vfs.File, err error) {
	name = filepath.Clean(name)
	err = f.do(Call{Kind: kind, Name: name}, func() error {
		cached, err := open(name)
		if err == nil {
			opened = &file{File: cached, handle: f.newHandle(name, cached), node: f.names[name]}
		}
		return err
	})
	return opened, err
}

// Lock implements vfs.FS.
func (f *FS) Lock(name string, shared bool) (lock io.Closer, err error) {
	name = filepath.Clean(name)
	err = f.do(Call{Kind: Lock, Name: name}, func() error {
		cached, err := f.cache.Lock(name, shared)
		if err == nil {
			lock = f.newHandle(name, cached)
		}
		return err
	})
	return lock, err
}

// Remove implements vfs.FS.
func (f *FS) Remove(name string) error {
	name = filepath.Clean(name)
	return f.do(Call{Kind: Remove, Name: name}, func() error {
		return f.change(entries{name: nil}, func() error { return f.cache.Remove(name) })
	})
}

// Rename implements vfs.FS, within one directory.
func (f *FS) Rename(oldName, newName string) error {
	oldName, newName = filepath.Clean(oldName), filepath.Clean(newName)
	return f.do(Call{Kind: Rename, Name: newName}, func() error {
		if filepath.Dir(oldName) != filepath.Dir(newName) {
			return errors.ErrUnsupported
		}
		return f.change(entries{oldName: nil, newName: f.names[oldName]}, func() error { return f.cache.Rename(oldName, newName) })
	})
}

// Link implements vfs.FS.
func (f *FS) Link(oldName, newName string) error {
	oldName, newName = filepath.Clean(oldName), filepath.Clean(newName)
	return f.do(Call{Kind: Link, Name: newName}, func() error {
		return f.change(entries{newName: f.names[oldName]}, func() error { return f.cache.Link(oldName, newName) })
	})
}

// Mkdir implements vfs.FS.
func (f *FS) Mkdir(dir string) error {
	dir = filepath.Clean(dir)
	return f.do(Call{Kind: Mkdir, Name: dir}, func() error {
		return f.change(entries{dir: &node{isDir: true}}, func() error { return f.cache.Mkdir(dir) })
	})
}

// change makes a change to a directory, unless it touches an open file.
func (f *FS) change(change entries, inCache func() error) error {
	for name := range change {
		if f.open[name] > 0 || f.LinksBlock && f.isOpen(f.names[name]) {
			err := &fs.PathError{Op: "rename or remove", Path: name, Err: ErrInUse}
			f.refused = append(f.refused, err)
			return err
		}
	}
	if err := inCache(); err != nil {
		return err
	}
	f.record(change)
	return nil
}

func (f *FS) isOpen(n *node) bool {
	for name := range f.open {
		if f.names[name] == n {
			return true
		}
	}
	return false
}

// List implements vfs.FS.
func (f *FS) List(dir string) (names []string, err error) {
	err = f.do(Call{Kind: List, Name: filepath.Clean(dir)}, func() (err error) {
		names, err = f.cache.List(dir)
		return err
	})
	return names, err
}

// SyncDir implements vfs.FS.
func (f *FS) SyncDir(dir string) error {
	dir = filepath.Clean(dir)
	return f.do(Call{Kind: SyncDir, Name: dir}, func() error {
		var others []entries
		for _, change := range f.pending {
			if filepath.Dir(slices.Collect(maps.Keys(change))[0]) == dir {
				f.durable.apply(change)
			} else {
				others = append(others, change)
			}
		}
		f.pending = others
		return f.cache.SyncDir(dir)
	})
}

// Used returns the total length of all files.
func (f *FS) Used() (bytes int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, n := range f.names {
		bytes += n.size
	}
	return bytes
}

// Misuse reports every ErrInUse so far, since a caller may have hidden it, and
// every file that is still open.
func (f *FS) Misuse() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	errs := slices.Clone(f.refused)
	for name := range f.open {
		errs = append(errs, fmt.Errorf("%s was left open", name))
	}
	return errors.Join(errs...)
}
