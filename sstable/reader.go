package sstable

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/internal/cache"
	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/vfs"
)

// File is the part of vfs.File that a Reader needs.
type File interface {
	io.ReaderAt
	Size() (int64, error)
	Advise(advice vfs.Advice, offset, length int64)
}

// Reader reads one table, and is safe for concurrent use. The filters and the
// index load on first use and then stay in memory, outside the block cache.
type Reader struct {
	filter, prefixFilter atomic.Pointer[filterblock.Filter]
	index                atomic.Pointer[index]

	// These are read-only.
	Properties
	Name        string
	Size        int64
	Fingerprint uint32 // tells this table from others, without naming its file

	file         File
	cache        *cache.Cache
	propertiesAt Extent

	loadMu  sync.Mutex
	dropped bool
}

// Open reads a table's footer and properties.
func Open(file File, name string, blocks *cache.Cache) (*Reader, error) {
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	if size < footerBytes {
		return nil, corruption.At(name, size, "table is cut short")
	}
	r := &Reader{Name: name, Size: size, file: file, cache: blocks}
	data, err := r.readExtent(Extent{size - footerBytes, footerBytes}, nil)
	if err != nil {
		return nil, err
	}
	foot, err := parseFooter(name, size-footerBytes, data)
	if err != nil {
		return nil, err
	}
	at := Extent{foot.propertiesOffset, size - footerBytes - foot.propertiesOffset}
	r.Fingerprint, r.propertiesAt = foot.fingerprint, at
	if data, err = r.readMeta(at); err != nil {
		return nil, err
	}
	if err := corruption.ParseJSON(name, at.Offset, data, &r.Properties); err != nil {
		return nil, err
	}
	if r.Entries < 1 || r.RawBytes < 0 || bytes.Compare(r.Smallest, r.Largest) > 0 {
		return nil, corruption.At(name, at.Offset, "impossible properties")
	}
	for _, f := range []filterblock.Info{r.Filter, r.PrefixFilter} {
		if f.Kind != "" && !f.Kind.Known() {
			return nil, corruption.Unsupported(name, "it has a filter of kind %q", f.Kind)
		}
	}
	return r, nil
}

// readExtent reads into buf, or into a new buffer if that is too small.
func (r *Reader) readExtent(at Extent, buf []byte) ([]byte, error) {
	if at.Offset < 0 || at.Offset > r.Size || at.Length < 0 || at.Length > min(r.Size-at.Offset, math.MaxInt32) {
		return nil, corruption.At(r.Name, 0, "a block of %d bytes at offset %d is outside the file", at.Length, at.Offset)
	}
	buf = resize(buf, int(at.Length))
	n, err := r.file.ReadAt(buf, at.Offset)
	switch {
	case n == len(buf):
		return buf, nil
	case errors.Is(err, io.EOF):
		return nil, corruption.At(r.Name, at.Offset+int64(n), "table is cut short")
	case errors.Is(err, fs.ErrNotExist): // its descriptor had been closed to make room
		return nil, corruption.At(r.Name, at.Offset, "the file is missing")
	default:
		return nil, fmt.Errorf("read table %s: %w", r.Name, err)
	}
}

func (r *Reader) readMeta(at Extent) ([]byte, error) {
	frame, err := r.readExtent(at, nil)
	if err != nil {
		return nil, err
	}
	return unframe(r.Name, at.Offset, frame, new([]byte))
}

// load fills slot from the named block, unless another goroutine just did.
func load[T any](r *Reader, slot *atomic.Pointer[T], name string, decode func([]byte) (*T, bool)) (*T, error) {
	r.loadMu.Lock()
	defer r.loadMu.Unlock()
	if loaded := slot.Load(); loaded != nil {
		return loaded, nil
	}
	data, err := r.readMeta(r.Blocks[name])
	if err != nil {
		return nil, err
	}
	loaded, ok := decode(data)
	if !ok {
		return nil, corruption.At(r.Name, r.Blocks[name].Offset, "malformed %s block", name)
	}
	slot.Store(loaded)
	return loaded, nil
}

func (r *Reader) loadFilter(slot *atomic.Pointer[filterblock.Filter], name string, kind filterblock.Kind) (*filterblock.Filter, error) {
	if f := slot.Load(); f != nil || kind == "" {
		return f, nil
	}
	return load(r, slot, name, func(data []byte) (*filterblock.Filter, bool) {
		f, err := filterblock.Decode(kind, data)
		return f, err == nil
	})
}

// KeyFilter returns the filter over the table's keys, or nil if it has none.
func (r *Reader) KeyFilter() (*filterblock.Filter, error) {
	if f := r.filter.Load(); f != nil {
		return f, nil
	}
	return r.loadFilter(&r.filter, filterBlock, r.Filter.Kind)
}

// MayHavePrefix reports whether the table may hold a key that starts with start.
// It can say no only if start is long enough to have a prefix under its rule.
func (r *Reader) MayHavePrefix(start []byte) (bool, error) {
	prefix, ok := r.PrefixRule.Of(start)
	if !ok {
		return true, nil
	}
	f, err := r.loadFilter(&r.prefixFilter, prefixFilterBlock, r.PrefixFilter.Kind)
	return f == nil || f.MayContain(filter.Hash(prefix)), err
}

func (r *Reader) loadIndex() (*index, error) {
	if x := r.index.Load(); x != nil {
		return x, nil
	}
	return load(r, &r.index, indexBlock, func(data []byte) (*index, bool) {
		x, ok := parseIndex(data, r.Size)
		if ok {
			if x.shelf = r.cache.NewShelf(x.blocks()); r.dropped {
				x.shelf.Drop()
			}
		}
		return x, ok
	})
}

// IndexBytes returns the memory that the index takes, or 0 until it is loaded.
func (r *Reader) IndexBytes() int64 {
	if x := r.index.Load(); x != nil {
		return x.bytes()
	}
	return 0
}

// Uncache takes the table's blocks out of the cache, for good.
func (r *Reader) Uncache() {
	r.loadMu.Lock()
	defer r.loadMu.Unlock()
	r.dropped = true
	if x := r.index.Load(); x != nil {
		x.shelf.Drop()
	}
}

// parseFrame checks the frame of block i, parses it into b and returns its bytes.
func (r *Reader) parseFrame(x *index, i int, frame []byte, buf *[]byte) (b block, data []byte, err error) {
	data, err = unframe(r.Name, x.offsets[i], frame, buf)
	if err == nil && !b.parse(data) {
		err = corruption.At(r.Name, x.offsets[i], "malformed data block")
	}
	return b, data, err
}

// badEntry is the error for an entry of block i that block.read refused.
func (r *Reader) badEntry(x *index, i int, kind entry.Kind) error {
	if kind != entry.None && !kind.Known() {
		return corruption.Unsupported(r.Name, "the block at offset %d has an entry of kind %d", x.offsets[i], kind)
	}
	return corruption.At(r.Name, x.offsets[i], "malformed entry")
}
