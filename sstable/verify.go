package sstable

import (
	"bytes"

	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/internal/damage"
	"github.com/siftkv/siftkv/internal/entry"
)

// Verify reads the whole table, past the cache. It checks every checksum, the
// order of the entries, and that the filters, the index and the tags would lead
// a lookup to each key.
func (r *Reader) Verify() error {
	for _, at := range r.Blocks {
		if _, err := r.readMeta(at); err != nil {
			return err
		}
	}
	keyFilter, err := r.KeyFilter()
	if err != nil {
		return err
	}
	var it Iterator
	it.Reset(r, nil)
	defer it.Close()
	var last entry.Entry
	var entries int64
	for e := it.SeekGE(nil); e != nil; e = it.Next() {
		hasPrefix, err := r.MayHavePrefix(e.Key)
		if err != nil {
			return err
		}
		hash, order, problem := filter.Hash(e.Key), bytes.Compare(e.Key, last.Key), ""
		newKey := entries == 0 || order > 0
		switch {
		case !newKey && (order < 0 || e.Seq >= last.Seq):
			problem = "is out of order"
		case entries == 0 && !bytes.Equal(e.Key, r.Smallest), e.Seq > r.MaxSeq:
			problem = "is outside the table's bounds"
		case keyFilter != nil && !keyFilter.MayContain(hash), !hasPrefix:
			problem = "is hidden by a filter"
		case newKey && it.index.separators.Search(e.Key) != it.blockAt:
			problem = "is not where the index leads"
		case it.block.tags[it.at] != tagOf(hash):
			problem = "has the wrong tag"
		}
		if problem != "" {
			return damage.At(r.Name, it.index.offsets[it.blockAt], "entry %d of the block %s", it.at, problem)
		}
		last.Key, last.Seq = append(last.Key[:0], e.Key...), e.Seq
		entries++
	}
	if it.Err() == nil && (entries != r.Entries || !bytes.Equal(last.Key, r.Largest)) {
		return damage.At(r.Name, r.Blocks[indexBlock].Offset, "the index does not lead to the table's %d entries", r.Entries)
	}
	return it.Err()
}
