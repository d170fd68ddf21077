// Package filepool lets the store read any number of files through a bounded
// number of descriptors.
package filepool

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/internal/refcount"
	"github.com/siftkv/siftkv/vfs"
)

// ErrRetired is the error for a read of a File after Retire or Pool.Close.
var ErrRetired = errors.New("file is no longer in use")

// Pool is safe for concurrent use. Its lock is never held during I/O, so a slow
// read delays nobody else unless all descriptors are in use.
type Pool struct {
	openFile func(name string) (vfs.File, error)
	limit    int

	mu          sync.Mutex
	changed     sync.Cond // a descriptor has been opened or closed
	descriptors int       // that are open, or being opened or closed
	open        []*File   // in the order that eviction considers them
	closed      bool
}

// New returns a pool that keeps at most limit files open.
func New(open func(name string) (vfs.File, error), limit int) *Pool {
	p := &Pool{openFile: open, limit: max(1, limit)}
	p.changed.L = &p.mu
	return p
}

// File is a read-only file that is opened when it is needed.
type File struct {
	pool    *Pool
	name    string
	used    atomic.Bool
	current atomic.Pointer[descriptor] // changed under pool.mu

	// Guarded by pool.mu.
	descriptors int    // an evicted one stays open until its reads end
	onClosed    func() // set once the file is retired
}

// descriptor has a reference for each read in flight, and one while it is current.
type descriptor struct {
	vfs.File
	refs refcount.Count
}

// File returns a handle for name without opening it.
func (p *Pool) File(name string) *File { return &File{pool: p, name: name} }

// acquire returns the open file, which the caller must release.
func (f *File) acquire() (*descriptor, error) {
	if !f.used.Load() {
		f.used.Store(true)
	}
	if d := f.current.Load(); d != nil && d.refs.TryAcquire() {
		return d, nil
	}
	p := f.pool
	if err := p.reserve(f); err != nil {
		return nil, err
	}
	file, err := p.openFile(f.name)
	if err != nil {
		p.unreserve(f)
		return nil, err
	}
	file.Advise(vfs.Random, 0, 0) // scans do their own reading ahead
	d := &descriptor{File: file}
	d.refs.Acquire()

	p.mu.Lock()
	defer p.mu.Unlock()
	if f.onClosed == nil && !p.closed && f.current.Load() == nil {
		d.refs.Acquire()
		f.current.Store(d)
		p.open = append(p.open, f)
		p.changed.Broadcast()
	}
	return d, nil
}

func (f *File) release(d *descriptor) {
	if d.refs.Release() {
		_ = d.Close() // nothing was written, so nothing can be lost
		f.pool.unreserve(f)
	}
}

// reserve makes room for one more descriptor of f. It evicts by CLOCK.
func (p *Pool) reserve(f *File) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for chances := len(p.open); f.onClosed == nil && !p.closed; chances-- {
		switch {
		case p.descriptors < p.limit:
			p.descriptors++
			f.descriptors++
			return nil
		case len(p.open) == 0:
			p.changed.Wait()
		case chances > 0 && p.open[0].used.Swap(false):
			p.open = append(p.open[1:], p.open[0])
		default:
			p.evict(p.open[0])
		}
	}
	return ErrRetired
}

func (p *Pool) unreserve(f *File) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f.descriptors--
	if f.descriptors == 0 && f.onClosed != nil {
		p.mu.Unlock()
		f.onClosed()
		p.mu.Lock()
	}
	p.descriptors--
	p.changed.Broadcast()
}

// evict drops f's current descriptor. It unlocks p.mu while it closes that.
func (p *Pool) evict(f *File) {
	if d := f.current.Swap(nil); d != nil {
		p.open = slices.DeleteFunc(p.open, func(other *File) bool { return other == f })
		p.mu.Unlock()
		defer p.mu.Lock()
		f.release(d)
	}
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	d, err := f.acquire()
	if err != nil {
		return 0, err
	}
	defer f.release(d)
	return d.ReadAt(p, offset)
}

// Size returns the file's length.
func (f *File) Size() (int64, error) {
	d, err := f.acquire()
	if err != nil {
		return 0, err
	}
	defer f.release(d)
	return d.Size()
}

// Advise passes on a hint. If the file cannot be opened, the next read says so.
func (f *File) Advise(advice vfs.Advice, offset, length int64) {
	if d, err := f.acquire(); err == nil {
		defer f.release(d)
		d.Advise(advice, offset, length)
	}
}

// Retire closes the file for good, and then calls onClosed. If reads are in
// flight it does not wait: the last of them does both.
func (f *File) Retire(onClosed func()) {
	p := f.pool
	p.mu.Lock()
	f.onClosed = onClosed
	wasClosed := f.descriptors == 0
	p.evict(f)
	p.mu.Unlock()
	if wasClosed {
		onClosed()
	}
}

// Close refuses further reads, waits for those in flight, and closes every file.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for len(p.open) > 0 {
		p.evict(p.open[0])
	}
	for p.descriptors > 0 {
		p.changed.Wait()
	}
}
