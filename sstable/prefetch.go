package sstable

import (
	"bytes"

	"github.com/siftkv/siftkv/internal/cpu"
	"github.com/siftkv/siftkv/vfs"
)

// These get ready for a Get with the same Query, in a caller that has other
// work to do meanwhile. They never change a result.

// entryPrefetchBytes is enough of an entry for its key and a small value.
const entryPrefetchBytes = 192

// PrefetchFilter starts fetching the key's part of the filter, if that is loaded.
func (r *Reader) PrefetchFilter(q *Query) {
	if f := r.filter.Load(); f != nil {
		f.Prefetch(q.Hash)
	}
}

// PrefetchCached starts fetching the key's block, if that is in the cache. It
// reads no file.
func (r *Reader) PrefetchCached(key []byte, q *Query) {
	if r.locate(key, q); q.cached != nil {
		prefetchBlock(q.cached)
	}
}

// locate finds the key's block, if the index is loaded, and looks for it in the cache.
func (r *Reader) locate(key []byte, q *Query) (x *index, i int, ok bool) {
	if x = r.index.Load(); x == nil {
		return nil, 0, false
	}
	if i = x.find(key, &q.place); i == x.blocks() {
		return nil, 0, false
	}
	q.cached = x.shelf.Peek(i)
	return x, i, true
}

// PrefetchIndex loads the index, and starts fetching the key's part of it.
// PrefetchBlock and then PrefetchEntry each need what the one before fetched.
func (r *Reader) PrefetchIndex(key []byte, q *Query) error {
	x, err := r.loadIndex()
	if err == nil {
		x.approach(key, &q.place)
	}
	return err
}

// PrefetchBlock starts fetching the key's block from the device or, if it is in
// the cache, just its directory from main memory.
func (r *Reader) PrefetchBlock(key []byte, q *Query) {
	if x, i, ok := r.locate(key, q); q.cached != nil {
		prefetchDirectory(q.cached)
	} else if ok {
		at := x.extent(i, i+1)
		r.file.Advise(vfs.WillRead, at.Offset, at.Length)
	}
}

// PrefetchEntry starts fetching that block's first entry with the key's tag.
func (q *Query) PrefetchEntry() {
	var b block
	if !b.parse(q.cached) {
		return
	}
	if i := bytes.IndexByte(b.tags, tagOf(q.Hash)); i >= 0 {
		entry := q.cached[min(int(le.Uint16(b.starts[2*i:])), len(q.cached)):]
		cpu.Prefetch(entry[:min(len(entry), entryPrefetchBytes)])
	}
}
