package sstable

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
)

// Counters says where data blocks came from.
type Counters struct {
	CacheHits, BlockReads, BytesRead atomic.Int64
}

// Query is how to look a key up. From a Prefetch call until Get, it belongs to that key.
type Query struct {
	Hash     uint64 // filter.Hash of the key
	Seq      uint64 // newer entries are invisible
	KeyOnly  bool   // leave the value out
	Counters *Counters

	place  place
	cached []byte // the block that is on its way from main memory
}

// buffers is room for reading one block. Nothing in it is ever cached.
type buffers struct{ frame, block []byte }

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

// release returns b to the pool, unless a huge value made it too large to keep.
func (b *buffers) release() {
	if cap(b.frame)+cap(b.block) <= 4<<20 {
		bufferPool.Put(b)
	}
}

// Get finds the newest entry for key that q can see, and appends its value to
// dst. It returns entry.None if there is none. It does not ask the filter.
func (r *Reader) Get(dst, key []byte, q *Query) ([]byte, entry.Kind, error) {
	x, err := r.loadIndex()
	if err != nil {
		return dst, entry.None, err
	}
	kind, more, prefetched := entry.None, true, q.place.index == x
	i := x.find(key, &q.place)
	for q.place = (place{}); more && i < x.blocks(); i++ {
		if cached := x.shelf.Get(i); cached != nil {
			var b block
			if !prefetched {
				prefetchBlock(cached)
			}
			b.parse(cached) // only blocks that parse are cached
			dst, kind, more = b.get(dst, key, q)
			q.Counters.CacheHits.Add(1)
		} else if dst, kind, more, err = r.getFromFile(x, i, dst, key, q); err != nil {
			return dst, entry.None, err
		}
		if kind != entry.None && !kind.Known() {
			return dst, entry.None, r.badEntry(x, i, kind&^malformed)
		}
	}
	return dst, kind, nil
}

func (r *Reader) getFromFile(x *index, i int, dst, key []byte, q *Query) (_ []byte, kind entry.Kind, more bool, err error) {
	buf := bufferPool.Get().(*buffers)
	defer buf.release()
	if buf.frame, err = r.readExtent(x.extent(i, i+1), buf.frame); err != nil {
		return dst, entry.None, false, err
	}
	q.Counters.BlockReads.Add(1)
	q.Counters.BytesRead.Add(int64(len(buf.frame)))
	b, data, err := r.parseFrame(x, i, buf.frame, &buf.block)
	if err != nil {
		return dst, entry.None, false, err
	}
	x.shelf.Offer(i, data, false)
	dst, kind, more = b.get(dst, key, q)
	return dst, kind, more, nil
}

// malformed is set in the kind that block.get returns for an entry it refuses.
const malformed entry.Kind = 0x80

// get is Get within one block. It reports more if the block ends in a version
// of the key that is too new, so that older ones may follow in the next.
func (b *block) get(dst, key []byte, q *Query) (_ []byte, kind entry.Kind, more bool) {
	for i := 0; ; i++ {
		skip := bytes.IndexByte(b.tags[i:], tagOf(q.Hash))
		if skip < 0 {
			return dst, entry.None, more
		}
		i += skip
		var e entry.Entry
		switch {
		case !b.read(i, &e):
			return dst, e.Kind | malformed, false
		case !bytes.Equal(e.Key, key):
		case e.Seq > q.Seq:
			more = i == b.count()-1
		case q.KeyOnly:
			return dst, e.Kind, false
		default:
			return append(dst, e.Value...), e.Kind, false
		}
	}
}

// EntryBytes returns, from the index alone, the disk space of the block that
// would hold key, and that of the average entry in it.
func (r *Reader) EntryBytes(key []byte) (average, block int64, err error) {
	x, err := r.loadIndex()
	if err != nil {
		return 0, 0, err
	}
	i := min(x.separators.Search(key), x.blocks()-1)
	block = x.extent(i, i+1).Length
	return block / int64(x.entries[i]), block, nil
}

// EntriesBetween estimates, from the index alone, how many entries lie between
// two keys.
func (r *Reader) EntriesBetween(low, high []byte) (int64, error) {
	if bytes.Compare(low, r.Smallest) <= 0 && bytes.Compare(high, r.Largest) >= 0 {
		return r.Entries, nil
	}
	x, err := r.loadIndex()
	if err != nil {
		return 0, err
	}
	blocks := min(x.separators.Search(high)+1, x.blocks()) - x.separators.Search(low)
	return r.Entries * int64(blocks) / int64(x.blocks()), nil
}
