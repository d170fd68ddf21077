package sstable

import (
	"bytes"

	"github.com/siftkv/siftkv/internal/cpu"
	"github.com/siftkv/siftkv/vfs"
)

// These get ready for a Get, in a caller that has other keys to turn to
// meanwhile. They never change a result.

// entryPrefetchBytes is enough of an entry for its key and a small value.
const entryPrefetchBytes = 192

// Prefetched is a cached block whose directory is on its way, or nil.
type Prefetched []byte

// Prefetch starts fetching the key's block: from the device or, if it is in the
// cache, just its directory from main memory.
func (r *Reader) Prefetch(key []byte) (Prefetched, error) {
	x, err := r.loadIndex()
	if err != nil {
		return nil, err
	}
	i := x.find(key)
	if i == x.blocks() {
		return nil, nil
	}
	cached := x.shelf.Get(i)
	if cached == nil {
		at := x.extent(i, i+1)
		r.file.Advise(vfs.WillRead, at.Offset, at.Length)
	} else {
		prefetchDirectory(cached)
	}
	return cached, nil
}

// PrefetchEntry starts fetching the first entry that has the hash's tag.
func (p Prefetched) PrefetchEntry(hash uint64) {
	var b block
	if !b.parse(p) {
		return
	}
	if i := bytes.IndexByte(b.tags, tagOf(hash)); i >= 0 {
		entry := p[min(int(le.Uint16(b.starts[2*i:])), len(p)):]
		cpu.Prefetch(entry[:min(len(entry), entryPrefetchBytes)])
	}
}
