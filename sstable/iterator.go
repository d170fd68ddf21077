package sstable

import (
	"bytes"

	"github.com/siftkv/siftkv/entry"
)

// Iterator is an entry.Iterator over a table. The zero value is ready for Reset.
// A large value is read only through Entry.Large, which stays usable after a move.
type Iterator struct {
	window
	index *index
	err   error

	current     block
	blockAt, at int // which block that is, and which of its entries
	count       int // of its entries
	entry       entry.Entry
	values      *window // for large values, whose reading must leave the block alone
}

// Reset points the iterator at a table. With nil counters, as in a compaction,
// it neither uses the cache nor fills it.
func (it *Iterator) Reset(r *Reader, counters *Counters) {
	if it.reader != nil {
		it.Close()
	}
	it.reader, it.counters, it.blockAt = r, counters, -1
	it.index, it.err = r.loadIndex()
}

// Close gives back the iterator's buffers, which its entries may point into.
func (it *Iterator) Close() {
	it.close()
	if it.values != nil {
		it.values.close()
	}
	*it = Iterator{}
}

// Err implements entry.Iterator.
func (it *Iterator) Err() error { return it.err }

// SeekGE implements entry.Iterator.
func (it *Iterator) SeekGE(key []byte) *entry.Entry {
	if !it.seek(key, +1) {
		return nil
	}
	it.at--
	return it.Next()
}

// SeekLT implements entry.Iterator.
func (it *Iterator) SeekLT(key []byte) *entry.Entry {
	if !it.seek(key, -1) {
		return nil
	}
	return it.Prev()
}

// seek moves to the first entry at or above key, or just past a block's end.
func (it *Iterator) seek(key []byte, direction int) bool {
	if it.err != nil || !it.loadBlock(min(it.reader.findBlock(it.index, key, &indexSearch{}), it.index.blocks()-1), direction, false) {
		return false
	}
	ok := true
	if it.entry.Large == nil {
		it.at, ok = it.current.search(key, &it.entry)
	} else if bytes.Compare(it.entry.Key, key) < 0 {
		it.at = 1
	} else {
		it.at = 0
	}
	if !ok {
		it.stopAtBadEntry()
	}
	return ok
}

// HasPrefix reports whether any key starts with prefix. It reads a block only if
// all such keys would be in that one, which a scan of them reads anyway.
func (it *Iterator) HasPrefix(prefix []byte) bool {
	if it.err != nil {
		return false
	}
	beyond := append(append(make([]byte, 0, 64), prefix...), 0xff, 0xff)
	if it.index.separators.Search(beyond) > it.index.separators.Search(prefix) {
		return true // a separator has it
	}
	e := it.SeekGE(prefix)
	return e != nil && bytes.HasPrefix(e.Key, prefix)
}

// Last implements entry.Iterator.
func (it *Iterator) Last() *entry.Entry {
	if it.err != nil || !it.loadBlock(it.index.blocks()-1, -1, false) {
		return nil
	}
	it.at = it.count
	return it.Prev()
}

// Next implements entry.Iterator.
func (it *Iterator) Next() *entry.Entry {
	it.at++
	if it.at == it.count {
		if !it.loadBlock(it.blockAt+1, +1, true) {
			return nil
		}
		it.at = 0
	}
	if it.entry.Large == nil && !it.current.read(it.at, &it.entry) {
		return it.stopAtBadEntry()
	}
	return &it.entry
}

// Prev implements entry.Iterator.
func (it *Iterator) Prev() *entry.Entry {
	if it.at == 0 {
		if !it.loadBlock(it.blockAt-1, -1, true) {
			return nil
		}
		it.at = it.count
	}
	it.at--
	if it.entry.Large == nil && !it.current.read(it.at, &it.entry) {
		return it.stopAtBadEntry()
	}
	return &it.entry
}

func (it *Iterator) stopAtBadEntry() *entry.Entry {
	it.err = it.reader.badEntry(it.index.offsets[it.blockAt], it.entry.Kind)
	return nil
}

// loadBlock reports false on an error, or if there is no block i. While scanning,
// the step before has already prefetched it.
func (it *Iterator) loadBlock(i, direction int, scanning bool) bool {
	if i < 0 || i >= it.index.blocks() {
		return false
	}
	if i == it.blockAt {
		return true
	}
	it.blockAt = i
	if it.index.isLarge(i) {
		if it.values == nil {
			it.values = &window{reader: it.reader, counters: it.counters}
		}
		it.entry.Large = &largeValue{it.values, i, it.index.largeEntry(i, &it.entry)}
		it.count = 1
		return true
	}
	data := it.cachedBlock(i, direction, scanning)
	if data == nil {
		it.direction = direction
		data, it.err = it.dataBlock(i)
	}
	it.current.parse(data)
	it.entry.Large = nil
	it.count = it.current.count()
	return it.err == nil
}

func (it *Iterator) cachedBlock(i, direction int, scanning bool) []byte {
	if it.counters == nil {
		return nil
	}
	data := it.reader.cached.get(i)
	if data == nil {
		return nil
	}
	if !scanning {
		prefetchBlock(data)
	}
	if next := i + direction; next >= 0 && next < it.index.blocks() {
		prefetchBlock(it.reader.cached.slots[next].load())
	}
	it.counters.CacheHits.Add(1)
	return data
}
