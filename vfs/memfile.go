package vfs

import (
	"io"
	"io/fs"
)

// memFile is an open file of a memFS. The node's lock guards closed too.
type memFile struct {
	node     *memNode
	name     string
	writable bool
	closed   bool
}

func (f *memFile) check(op string, writes bool, offset int64) error {
	switch {
	case f.closed:
		return pathError(op, f.name, fs.ErrClosed)
	case writes && !f.writable:
		return pathError(op, f.name, fs.ErrPermission)
	case offset < 0:
		return pathError(op, f.name, fs.ErrInvalid)
	}
	return nil
}

func (f *memFile) ReadAt(p []byte, offset int64) (int, error) {
	f.node.mu.RLock()
	defer f.node.mu.RUnlock()
	if err := f.check("read", false, offset); err != nil {
		return 0, err
	}
	n := copy(p, f.node.data[min(offset, int64(len(f.node.data))):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *memFile) WriteAt(p []byte, offset int64) (int, error) {
	f.node.mu.Lock()
	defer f.node.mu.Unlock()
	if err := f.check("write", true, offset); err != nil {
		return 0, err
	}
	f.node.extend(offset + int64(len(p)))
	return copy(f.node.data[offset:], p), nil
}

func (f *memFile) Truncate(size int64) error {
	f.node.mu.Lock()
	defer f.node.mu.Unlock()
	if err := f.check("truncate", true, size); err != nil {
		return err
	}
	f.node.extend(size)
	f.node.data = f.node.data[:size]
	return nil
}

func (n *memNode) extend(size int64) {
	if more := size - int64(len(n.data)); more > 0 {
		n.data = append(n.data, make([]byte, more)...)
	}
}

func (f *memFile) Size() (int64, error) {
	f.node.mu.RLock()
	defer f.node.mu.RUnlock()
	return int64(len(f.node.data)), f.check("stat", false, 0)
}

func (f *memFile) Sync() error {
	f.node.mu.RLock()
	defer f.node.mu.RUnlock()
	return f.check("sync", false, 0)
}

func (f *memFile) Advise(Advice, int64, int64) {}

func (f *memFile) Close() error {
	f.node.mu.Lock()
	defer f.node.mu.Unlock()
	err := f.check("close", false, 0)
	f.closed = true
	return err
}
