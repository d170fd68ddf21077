// Package filepool lets the store read any number of files through a bounded
// number of descriptors.
package filepool

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/vfs"
)

// ErrRetired is the error for a read of a File after Retire or Pool.Close.
var ErrRetired = errors.New("file is no longer in use")

// Pool is safe for concurrent use.
type Pool struct {
	fs    vfs.FS
	limit int

	mu     sync.Mutex // taken before any File.mu
	open   []*File    // in the order that eviction considers them
	closed bool
}

// New returns a pool that keeps at most limit files open.
func New(fsys vfs.FS, limit int) *Pool { return &Pool{fs: fsys, limit: max(1, limit)} }

// File is a read-only file that is opened when it is needed.
type File struct {
	pool *Pool
	name string
	used atomic.Bool

	// A read holds mu shared, so closing waits for reads in flight.
	mu      sync.RWMutex
	file    vfs.File // changed under both locks
	retired bool     // guarded by pool.mu
}

// File returns a handle for name without opening it.
func (p *Pool) File(name string) *File { return &File{pool: p, name: name} }

// acquire returns the open file, with f.mu held shared unless it fails.
func (f *File) acquire() (vfs.File, error) {
	if !f.used.Load() {
		f.used.Store(true)
	}
	f.mu.RLock()
	if f.file != nil {
		return f.file, nil
	}
	f.mu.RUnlock()

	p := f.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.retired || p.closed {
		return nil, ErrRetired
	}
	if f.file == nil {
		p.makeRoom()
		file, err := p.fs.Open(f.name)
		if err != nil {
			return nil, err
		}
		file.Advise(vfs.Random, 0, 0) // scans do their own reading ahead
		f.replace(file)
		p.open = append(p.open, f)
	}
	f.mu.RLock()
	return f.file, nil
}

// makeRoom closes a file if need be, giving each recently used one a second chance.
func (p *Pool) makeRoom() {
	for chances := len(p.open); len(p.open) >= p.limit; chances-- {
		f := p.open[0]
		p.open = p.open[1:]
		if chances > 0 && f.used.Swap(false) {
			p.open = append(p.open, f)
		} else {
			f.replace(nil)
		}
	}
}

func (f *File) replace(file vfs.File) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file != nil {
		_ = f.file.Close() // nothing was written, so nothing can be lost
	}
	f.file = file
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	file, err := f.acquire()
	if err != nil {
		return 0, err
	}
	defer f.mu.RUnlock()
	return file.ReadAt(p, offset)
}

// Size returns the file's length.
func (f *File) Size() (int64, error) {
	file, err := f.acquire()
	if err != nil {
		return 0, err
	}
	defer f.mu.RUnlock()
	return file.Size()
}

// Advise passes on a hint. If the file cannot be opened, the next read says so.
func (f *File) Advise(advice vfs.Advice, offset, length int64) {
	if file, err := f.acquire(); err == nil {
		defer f.mu.RUnlock()
		file.Advise(advice, offset, length)
	}
}

// Retire waits for reads in flight and closes the file for good.
func (f *File) Retire() {
	p := f.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	f.retired = true
	if i := slices.Index(p.open, f); i >= 0 {
		p.open = slices.Delete(p.open, i, i+1)
		f.replace(nil)
	}
}

// Close retires every file.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.open {
		f.replace(nil)
	}
	p.open, p.closed = nil, true
}
