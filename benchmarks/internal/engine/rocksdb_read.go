//go:build rocksdb

package engine

/*
#include "rocksdb_calls.h"
*/
import "C"

import (
	"errors"
	"slices"
	"sync"
	"unsafe"
)

type rocksReader struct {
	store    *rocksStore
	opts     *C.rocksdb_readoptions_t
	snapshot *C.rocksdb_snapshot_t
	buf      []byte
}

func (s *rocksStore) NewReader(o ReadOptions) (Reader, error) {
	r := &rocksReader{store: s, opts: C.rocksdb_readoptions_create()}
	if o.Snapshot {
		r.snapshot = C.rocksdb_create_snapshot(s.db)
		C.rocksdb_readoptions_set_snapshot(r.opts, r.snapshot)
	}
	return r, nil
}

func (r *rocksReader) Find(key []byte) ([]byte, error) {
	l := C.find(r.store.db, r.opts, cBytes(key), C.size_t(len(key)), cBytes(r.buf), C.size_t(len(r.buf)))
	if l.found == 0 {
		return nil, rocksError(l.err)
	}
	if int(l.size) > len(r.buf) {
		r.buf = make([]byte, l.size)
		return r.Find(key)
	}
	return r.buf[:l.size], nil
}

func (r *rocksReader) GetMany(keys [][]byte) ([][]byte, error) {
	n := len(keys)
	sizes := make([]C.size_t, n)
	for i, key := range keys {
		sizes[i] = C.size_t(len(key))
	}
	pinned, found := make([]*C.rocksdb_pinnableslice_t, n), make([]C.rocksdb_slice_t, n)
	failure := C.find_many(r.store.db, r.opts, r.store.family,
		cBytes(slices.Concat(keys...)), &sizes[0], C.size_t(n), &pinned[0], &found[0])
	defer C.unpin(&pinned[0], C.size_t(n))
	values := make([][]byte, n)
	for i, value := range found {
		if value.data != nil {
			values[i] = slices.Clone(unsafe.Slice((*byte)(unsafe.Pointer(value.data)), value.size))
		}
	}
	return values, rocksError(failure)
}

func (r *rocksReader) Close() error {
	C.rocksdb_readoptions_destroy(r.opts)
	if r.snapshot != nil {
		C.rocksdb_release_snapshot(r.store.db, r.snapshot)
	}
	return nil
}

// rocksChunk carries many entries out of C at once.
type rocksChunk struct {
	data  [128 << 10]byte      // holds the largest entry
	sizes [16 << 10]C.uint32_t // two for each entry, of at least 16 bytes, that fits
}

var rocksChunks = sync.Pool{New: func() any { return new(rocksChunk) }}

type rocksScanner struct {
	opts     *C.rocksdb_readoptions_t
	it       *C.rocksdb_iterator_t
	chunk    *rocksChunk
	backward bool
	keysOnly bool
}

func (s *rocksStore) NewScanner(backward bool) (Scanner, error) {
	return s.newScanner(backward, false), nil
}

func (s *rocksStore) newScanner(backward, keysOnly bool) *rocksScanner {
	opts := C.rocksdb_readoptions_create()
	if keysOnly {
		C.rocksdb_readoptions_set_allow_unprepared_value(opts, 1) // leaves blobs unread
	}
	return &rocksScanner{opts, C.rocksdb_create_iterator(s.db, opts), rocksChunks.Get().(*rocksChunk), backward, keysOnly}
}

func (s *rocksStore) ListKeys(from []byte, n int, visit func(key []byte)) error {
	scanner := s.newScanner(false, true)
	err := scanner.Scan(from, n, func(key, _ []byte) { visit(key) })
	return errors.Join(err, scanner.Close())
}

func (s *rocksScanner) Scan(from []byte, n int, visit func(key, value []byte)) error {
	for ; n > 0; from = nil {
		data, sizes := s.chunk.data[:], s.chunk.sizes[:]
		got := C.scan(s.it, C.bool(s.backward), C.bool(s.keysOnly), cBytes(from), C.size_t(len(from)), C.size_t(n),
			cBytes(data), C.size_t(len(data)), &sizes[0])
		if got.err != nil || got.entries == 0 {
			return rocksError(got.err)
		}
		for range got.entries {
			keyEnd, end := sizes[0], sizes[0]+sizes[1]
			visit(data[:keyEnd], data[keyEnd:end])
			data = data[end:]
			sizes = sizes[2:]
		}
		n -= int(got.entries)
	}
	return nil
}

func (s *rocksScanner) Close() error {
	C.rocksdb_iter_destroy(s.it)
	C.rocksdb_readoptions_destroy(s.opts)
	rocksChunks.Put(s.chunk)
	return nil
}
