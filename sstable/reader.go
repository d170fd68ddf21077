package sstable

import (
	"bytes"
	"cmp"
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
	filter       lazy[filterblock.Filter]
	index        lazy[index]
	cached       tableCache
	prefixFilter lazy[filterblock.Filter]
	countSums    lazy[[]Counts]

	// These are read-only.
	Properties
	Name        string
	Size        int64
	Fingerprint uint32 // tells this table from others, without naming its file

	file         File
	propertiesAt BlockHandle
}

// Open reads a table's footer and properties. The name is for error messages,
// and the cache may be nil.
func Open(file File, name string, cache *Cache) (*Reader, error) {
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	if size < footerBytes {
		return nil, corruption.At(name, size, "table is cut short")
	}
	r := &Reader{Name: name, Size: size, file: file, cached: tableCache{cache: cmp.Or(cache, NewCache(0))}}
	data, err := r.read(BlockHandle{size - footerBytes, footerBytes}, nil)
	if err != nil {
		return nil, err
	}
	foot, err := parseFooter(name, size-footerBytes, data)
	if err != nil {
		return nil, err
	}
	r.Fingerprint = foot.fingerprint
	r.propertiesAt = BlockHandle{foot.propertiesOffset, size - footerBytes - foot.propertiesOffset}
	if err := r.readProperties(); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Reader) readProperties() error {
	data, err := r.readMetaBlock(r.propertiesAt)
	if err != nil {
		return err
	}
	if err := corruption.ParseJSON(r.Name, r.propertiesAt.Offset, data, &r.Properties, &r.Requires, FeatureZstd, FeatureExpiry, FeatureRanges, featureLargeValues); err != nil {
		return err
	}
	if r.Entries < 1 || r.RawBytes < 0 || bytes.Compare(r.Smallest, r.Largest) > 0 {
		return corruption.At(r.Name, r.propertiesAt.Offset, "impossible properties")
	}
	for _, f := range []filterblock.Info{r.Filter, r.PrefixFilter} {
		if f.Kind != "" && !f.Kind.Known() {
			return corruption.Unsupported(r.Name, "it has a filter of kind %q", f.Kind)
		}
	}
	return nil
}

// MayContain asks the table's filter about a key's filter.Hash. False means that
// the key is certainly absent. Without a usable filter, the answer is true.
func (r *Reader) MayContain(hash uint64) (bool, error) {
	if f := r.filter.Load(); f != nil {
		return f.MayContain(hash), nil
	}
	f, err := r.KeyFilter()
	return f == nil || f.MayContain(hash), err
}

// KeyFilter returns the filter over the table's keys, or nil if it has none.
func (r *Reader) KeyFilter() (*filterblock.Filter, error) {
	return r.loadFilter(&r.filter, filterBlock, r.Filter.Kind)
}

// MayHavePrefix asks the prefix filter about a prefix under the table's PrefixRule.
func (r *Reader) MayHavePrefix(prefix []byte) (bool, error) {
	f, err := r.loadFilter(&r.prefixFilter, prefixFilterBlock, r.PrefixFilter.Kind)
	return f == nil || f.MayContain(filter.Hash(prefix)), err
}

// MayHavePrefixOf asks the prefix filter, if there is one, about a key's prefix.
func (r *Reader) MayHavePrefixOf(key []byte) (bool, error) {
	if prefix, ok := r.PrefixRule.Of(key); ok {
		return r.MayHavePrefix(prefix)
	}
	return true, nil
}

// Load reads the filters and the index now, so that no lookup has to wait for them.
func (r *Reader) Load() error {
	_, keyErr := r.KeyFilter()
	_, prefixErr := r.MayHavePrefix(nil)
	_, indexErr := r.loadIndex()
	return cmp.Or(keyErr, prefixErr, indexErr)
}

func (r *Reader) loadFilter(l *lazy[filterblock.Filter], name string, kind filterblock.Kind) (*filterblock.Filter, error) {
	if f := l.Load(); f != nil || kind == "" {
		return f, nil
	}
	return l.load(r, name, func(data []byte) (*filterblock.Filter, bool) {
		f, err := filterblock.Decode(kind, data)
		return f, err == nil
	})
}

func (r *Reader) loadIndex() (*index, error) {
	if x := r.index.Load(); x != nil {
		return x, nil
	}
	return r.index.load(r, indexBlock, func(data []byte) (*index, bool) {
		x, ok := parseIndex(data, r.Size)
		if ok {
			r.cached.slots = make([]cacheSlot, x.blocks())
		}
		return x, ok
	})
}

// lazy is a filter or an index that is read once. If it is corrupt, that is
// remembered too, so that it is not read again for every key.
type lazy[T any] struct {
	atomic.Pointer[T]
	corrupt atomic.Pointer[corruption.Error]
	mu      sync.Mutex // held to read it, so only those who need it wait
}

func (l *lazy[T]) load(r *Reader, name string, decode func([]byte) (*T, bool)) (*T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if loaded := l.Load(); loaded != nil {
		return loaded, nil
	}
	if corrupt := l.corrupt.Load(); corrupt != nil {
		return nil, corrupt
	}
	data, err := r.readMetaBlock(r.Blocks[name])
	if err == nil {
		if loaded, ok := decode(data); ok {
			l.Store(loaded)
			return loaded, nil
		}
		err = corruption.At(r.Name, r.Blocks[name].Offset, "malformed %s block", name)
	}
	corrupt, _ := errors.AsType[*corruption.Error](err)
	l.corrupt.Store(corrupt)
	return nil, err
}

// Corruption returns the error of a filter or an index that has been found corrupt.
func (r *Reader) Corruption() error {
	if corrupt := cmp.Or(r.filter.corrupt.Load(), r.index.corrupt.Load(), r.prefixFilter.corrupt.Load()); corrupt != nil {
		return corrupt
	}
	return nil
}

// read reads into buf, or into a new buffer if that is too small.
func (r *Reader) read(at BlockHandle, buf []byte) ([]byte, error) {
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
	case errors.Is(err, fs.ErrNotExist): // the store reopens files as it needs them
		return nil, corruption.At(r.Name, at.Offset, "the file is missing")
	default:
		return nil, fmt.Errorf("read table %s: %w", r.Name, err)
	}
}

func (r *Reader) readMetaBlock(at BlockHandle) ([]byte, error) {
	frame, err := r.read(at, nil)
	if err != nil {
		return nil, err
	}
	return unframe(r.Name, at.Offset, frame, new([]byte))
}

// badEntry is the error for an entry that block.read refused.
func (r *Reader) badEntry(blockOffset int64, kind entry.Kind) error {
	if kind != 0 && !kind.Known() {
		return corruption.Unsupported(r.Name, "the block at offset %d has an entry of kind %d", blockOffset, kind)
	}
	return corruption.At(r.Name, blockOffset, "malformed entry")
}
