package faultfs

import (
	"cmp"
	"io"
	"slices"

	"github.com/siftkv/siftkv/vfs"
)

// node is a directory, or the disk's side of a file. FS.mu guards it.
type node struct {
	isDir   bool
	size    int    // in the cache
	durable []byte // never changed in place, so copies of an FS share it
	pending []write
}

// write is an unsynced change. With nil data it sets the length to offset.
type write struct {
	offset int
	data   []byte
}

func (w write) apply(content []byte) []byte {
	if more := w.offset + len(w.data) - len(content); more > 0 {
		content = append(content, make([]byte, more)...)
	}
	if w.data == nil {
		return content[:w.offset]
	}
	copy(content[w.offset:], w.data)
	return content
}

// handle keeps a name in use until it is closed.
type handle struct {
	fs     *FS
	name   string
	cached io.Closer
	closed bool
}

// newHandle also takes note of the file, if the cache has just created it.
func (f *FS) newHandle(name string, cached io.Closer) *handle {
	if f.names[name] == nil {
		f.record(entries{name: &node{}})
	}
	f.open[name]++
	return &handle{fs: f, name: name, cached: cached}
}

func (h *handle) Close() error {
	err := h.fs.ask(Call{Kind: Close, Name: h.name})
	h.fs.mu.Lock()
	defer h.fs.mu.Unlock()
	if !h.closed {
		h.closed = true
		if h.fs.open[h.name]--; h.fs.open[h.name] == 0 {
			delete(h.fs.open, h.name)
		}
	}
	return cmp.Or(err, h.cached.Close())
}

type file struct {
	vfs.File // in the cache
	*handle
	node *node
}

func (f *file) Close() error { return f.handle.Close() }

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.fs.ask(Call{Kind: Read, Name: f.name}); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, offset)
}

func (f *file) Size() (int64, error) {
	if err := f.fs.ask(Call{Kind: Size, Name: f.name}); err != nil {
		return 0, err
	}
	return f.File.Size()
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	fault := f.fs.ask(Call{Kind: Write, Name: f.name, Bytes: len(p)})
	if fault != nil {
		p = p[:len(p)/2]
	}
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	n, err := f.File.WriteAt(p, offset)
	if n > 0 {
		f.node.pending = append(f.node.pending, write{int(offset), slices.Clone(p)})
		f.node.size = max(f.node.size, int(offset)+n)
	}
	return n, cmp.Or(fault, err)
}

func (f *file) Truncate(size int64) error {
	return f.fs.do(Call{Kind: Truncate, Name: f.name}, func() error {
		err := f.File.Truncate(size)
		if err == nil {
			f.node.pending, f.node.size = append(f.node.pending, write{offset: int(size)}), int(size)
		}
		return err
	})
}

func (f *file) Sync() error {
	err := f.fs.do(Call{Kind: Sync, Name: f.name}, func() error {
		if err := f.File.Sync(); err != nil {
			return err
		}
		content := slices.Clone(f.node.durable)
		for _, w := range f.node.pending {
			content = w.apply(content)
		}
		f.node.durable, f.node.pending = content, nil
		return nil
	})
	if err != nil {
		f.fs.mu.Lock()
		defer f.fs.mu.Unlock()
		f.node.pending = nil
	}
	return err
}
