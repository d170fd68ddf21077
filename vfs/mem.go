package vfs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
)

var errNotEmpty = errors.New("directory not empty")

// NewMem returns an empty file system that lives in memory.
func NewMem() FS {
	return &memFS{nodes: map[string]*memNode{}}
}

type memFS struct {
	mu    sync.Mutex
	nodes map[string]*memNode // by clean path; roots are implied
}

type memNode struct {
	isDir   bool
	holders int // of the lock: -1 if exclusive. Guarded by memFS.mu.

	mu   sync.RWMutex
	data []byte
}

func pathError(op, name string, err error) error {
	return &fs.PathError{Op: op, Path: name, Err: err}
}

func (m *memFS) isDir(name string) bool {
	name = filepath.Clean(name)
	node := m.nodes[name]
	return filepath.Dir(name) == name || node != nil && node.isDir
}

func (m *memFS) file(op, name string) (*memNode, error) {
	node := m.nodes[filepath.Clean(name)]
	if node == nil || node.isDir {
		return nil, pathError(op, name, fs.ErrNotExist)
	}
	return node, nil
}

func (m *memFS) add(op, name string, node *memNode) error {
	name = filepath.Clean(name)
	if m.nodes[name] != nil || m.isDir(name) {
		return pathError(op, name, fs.ErrExist)
	}
	if !m.isDir(filepath.Dir(name)) {
		return pathError(op, name, fs.ErrNotExist)
	}
	m.nodes[name] = node
	return nil
}

func (m *memFS) children(dir string) []string {
	dir = filepath.Clean(dir)
	var names []string
	for name := range m.nodes {
		if filepath.Dir(name) == dir {
			names = append(names, filepath.Base(name))
		}
	}
	slices.Sort(names)
	return names
}

func (m *memFS) Create(name string) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	node := &memNode{}
	if err := m.add("create", name, node); err != nil {
		return nil, err
	}
	return &memFile{node: node, name: name, writable: true}, nil
}

func (m *memFS) Open(name string) (File, error)      { return m.open(name, false) }
func (m *memFS) OpenWrite(name string) (File, error) { return m.open(name, true) }

func (m *memFS) open(name string, writable bool) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	node, err := m.file("open", name)
	if err != nil {
		return nil, err
	}
	return &memFile{node: node, name: name, writable: writable}, nil
}

func (m *memFS) Remove(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	node := m.nodes[filepath.Clean(name)]
	if node == nil {
		return pathError("remove", name, fs.ErrNotExist)
	}
	if node.isDir && len(m.children(name)) > 0 {
		return pathError("remove", name, errNotEmpty)
	}
	delete(m.nodes, filepath.Clean(name))
	return nil
}

func (m *memFS) Rename(oldName, newName string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	node, err := m.file("rename", oldName)
	if err != nil {
		return err
	}
	if m.isDir(newName) {
		return pathError("rename", newName, fs.ErrExist)
	}
	if !m.isDir(filepath.Dir(newName)) {
		return pathError("rename", newName, fs.ErrNotExist)
	}
	delete(m.nodes, filepath.Clean(oldName))
	m.nodes[filepath.Clean(newName)] = node
	return nil
}

func (m *memFS) Link(oldName, newName string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	node, err := m.file("link", oldName)
	if err != nil {
		return err
	}
	return m.add("link", newName, node)
}

func (m *memFS) Mkdir(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.add("mkdir", dir, &memNode{isDir: true})
}

func (m *memFS) List(dir string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.isDir(dir) {
		return nil, pathError("list", dir, fs.ErrNotExist)
	}
	return m.children(dir), nil
}

func (m *memFS) SyncDir(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.isDir(dir) {
		return pathError("sync", dir, fs.ErrNotExist)
	}
	return nil
}

func (m *memFS) Lock(name string, shared bool) (io.Closer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	node, err := m.file("lock", name)
	if err != nil && !shared {
		node = &memNode{}
		err = m.add("lock", name, node)
	}
	if err != nil {
		return nil, err
	}
	if node.holders < 0 || node.holders > 0 && !shared {
		return nil, pathError("lock", name, ErrLocked)
	}
	lock := &memLock{fs: m, node: node, share: -1}
	if shared {
		lock.share = 1
	}
	node.holders += lock.share
	return lock, nil
}

type memLock struct {
	fs    *memFS
	node  *memNode
	share int // what this lock adds to node.holders
}

func (l *memLock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	l.node.holders -= l.share
	l.share = 0
	return nil
}
