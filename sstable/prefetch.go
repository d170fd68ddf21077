package sstable

import (
	"github.com/siftkv/siftkv/internal/cpu"
	"github.com/siftkv/siftkv/vfs"
)

// These methods start fetching what a Get with the same Query will need, for a
// caller that has other work to do meanwhile. They never change a result.

// PrefetchFilter fetches the key's part of the filter, if that is loaded.
func (r *Reader) PrefetchFilter(q *Query) {
	if f := r.filter.Load(); f != nil {
		f.Prefetch(q.Hash)
	}
}

// PrefetchCached fetches the key's whole block, if that is cached. It reads no file.
func (r *Reader) PrefetchCached(key []byte, q *Query) {
	if _, ok := r.locate(key, q); ok && q.prefetched != nil {
		prefetchBlock(q.prefetched)
	}
}

// PrefetchIndex loads the index, and fetches the key's part of it. PrefetchBlock,
// PrefetchDirectory and then PrefetchEntry each need what the one before fetched.
func (r *Reader) PrefetchIndex(key []byte, q *Query) error {
	x, err := r.loadIndex()
	if err == nil {
		r.narrowSearch(x, key, &q.search)
	}
	return err
}

// PrefetchBlock finds the key's block and, unless it is cached, fetches it from the device.
func (r *Reader) PrefetchBlock(key []byte, q *Query) {
	if i, ok := r.locate(key, q); ok && q.prefetched != nil && q.search.index.isLarge(i) {
		prefetchBlock(q.prefetched)
		q.prefetched = nil // it is a bare value, with no entries to look for
	} else if ok && q.prefetched == nil {
		at := q.search.index.handle(i, i+1)
		r.file.Advise(vfs.WillRead, at.Offset, at.Length)
	}
}

// PrefetchDirectory fetches the directory of that block, if it is cached.
func (q *Query) PrefetchDirectory() { prefetchDirectory(q.prefetched) }

// PrefetchEntry fetches that block's first entry with the key's tag.
func (q *Query) PrefetchEntry() {
	const keyAndSmallValue = 192
	var b block
	if !b.parse(q.prefetched) {
		return
	}
	if i := b.findTag(q.Hash, 0); i >= 0 {
		entry := b.entries[min(b.start(i), len(b.entries)):]
		cpu.Prefetch(entry[:min(len(entry), keyAndSmallValue)])
	}
}

// locate finds the key's block, if the index is loaded, and looks for it in the cache.
func (r *Reader) locate(key []byte, q *Query) (i int, ok bool) {
	x := r.index.Load()
	if x == nil {
		return 0, false
	}
	i = r.findBlock(x, key, &q.search)
	if i < x.blocks() {
		q.prefetched = r.cached.slots[i].load()
	}
	return i, i < x.blocks()
}

// prefetchBlock fetches a cached block's entries along with the directory that
// says which one is wanted, so that there is one wait.
func prefetchBlock(data []byte) {
	prefetchDirectory(data)
	cpu.Prefetch(data[:min(len(data), BlockBytes)])
}

func prefetchDirectory(data []byte) {
	const typicalEntries = 20
	cpu.Prefetch(data[max(0, len(data)-directoryBytes(typicalEntries)):])
}
