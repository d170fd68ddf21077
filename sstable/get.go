package sstable

import (
	"bytes"
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filter"
)

// Counters says where data blocks came from.
type Counters struct {
	CacheHits, BlockReads, BytesRead atomic.Int64
}

// Query is how to look one key up.
type Query struct {
	entry.ReadPoint
	Hash     uint64 // filter.Hash of the key
	KeyOnly  bool   // leave the value out
	Counters *Counters

	// These are results: they describe the version that was found.
	FoundSeq uint64
	Expires  int64

	search     indexSearch // as far as prefetching has taken it
	prefetched []byte      // the cached block that is on its way from main memory
}

// NewQuery returns a query for the newest version of key.
func NewQuery(key []byte) *Query {
	return &Query{ReadPoint: entry.Latest, Hash: filter.Hash(key), Counters: &Counters{}}
}

// Get is what a filter's "maybe" costs. It asks the index for the block that can
// hold key, takes that block from the cache or the file, and searches it. If the
// key is Live, its value is appended to dst.
func (r *Reader) Get(dst, key []byte, q *Query) ([]byte, entry.Visibility, error) {
	x, err := r.loadIndex()
	if err != nil {
		return dst, entry.Absent, err
	}
	prefetched := q.search.index == x
	i := r.findBlock(x, key, &q.search)
	q.search = indexSearch{}

	// A key with many versions can run on into the next block.
	result := blockResult{more: true}
	for ; result.more && i < x.blocks() && err == nil; i++ {
		if x.isLarge(i) {
			dst, err = r.searchLarge(x, i, dst, key, q, &result)
			continue
		}
		cached := r.cached.get(i)
		if cached == nil {
			dst, err = r.searchInFile(i, dst, key, q, &result)
			continue
		}
		if !prefetched {
			prefetchBlock(cached)
		}
		q.Counters.CacheHits.Add(1)
		dst, err = r.searchBlock(i, cached, dst, key, q, &result)
	}
	return dst, result.visibility, err
}

func (q *Query) judge(e *entry.Entry) entry.Visibility {
	q.FoundSeq, q.Expires = e.Seq, e.Expires
	return q.Judge(e)
}

type blockResult struct {
	visibility entry.Visibility
	more       bool // the block ends in a version of the key that is too new
}

func (r *Reader) searchInFile(i int, dst, key []byte, q *Query, result *blockResult) ([]byte, error) {
	w := window{reader: r, counters: q.Counters}
	defer w.close()
	data, err := w.dataBlock(i)
	if err != nil {
		return dst, err
	}
	return r.searchBlock(i, data, dst, key, q, result)
}

// searchBlock compares key with the entries of block i that have its tag.
func (r *Reader) searchBlock(i int, data, dst, key []byte, q *Query, result *blockResult) ([]byte, error) {
	var b block
	b.parse(data) // dataBlock has checked it
	result.more = false
	for at := b.findTag(q.Hash, 0); at >= 0; at = b.findTag(q.Hash, at+1) {
		var e entry.Entry
		if !b.read(at, &e) {
			return dst, r.badEntry(r.index.Load().offsets[i], e.Kind)
		}
		if !bytes.Equal(e.Key, key) {
			continue
		}
		result.visibility = q.judge(&e)
		if result.visibility == entry.Live && !q.KeyOnly {
			return append(dst, e.Value...), nil
		}
		if result.visibility != entry.TooNew {
			break
		}
		result.more = at == b.count()-1
	}
	return dst, nil
}
