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
	x := r.index.Load()
	if x == nil {
		return
	}
	if i := x.find(key, &q.place); i < x.blocks() {
		if q.fetched = x.shelf.Peek(i); q.fetched != nil {
			prefetchBlock(q.fetched)
		}
	}
}

// PrefetchIndex is the first of three steps that each need what the last fetched.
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
	x := q.place.index
	i := x.find(key, &q.place)
	if i == x.blocks() {
		return
	}
	if q.fetched = x.shelf.Peek(i); q.fetched != nil {
		prefetchDirectory(q.fetched)
		return
	}
	at := x.extent(i, i+1)
	r.file.Advise(vfs.WillRead, at.Offset, at.Length)
}

// PrefetchEntry starts fetching that block's first entry with the key's tag.
func (q *Query) PrefetchEntry() {
	var b block
	if !b.parse(q.fetched) {
		return
	}
	if i := bytes.IndexByte(b.tags, tagOf(q.Hash)); i >= 0 {
		entry := q.fetched[min(int(le.Uint16(b.starts[2*i:])), len(q.fetched)):]
		cpu.Prefetch(entry[:min(len(entry), entryPrefetchBytes)])
	}
}
