package sstable

import (
	"bytes"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/vfs"
)

// Each read of a scan is twice as long as the last, within these bounds.
const (
	firstReadBytes = 3 << 10
	maxReadBytes   = 256 << 10
)

// Iterator is an entry.Iterator over a table. The zero value is ready for
// Reset, and keeps its buffers from one table to the next.
type Iterator struct {
	reader   *Reader
	index    *index
	counters *Counters // nil to leave the cache alone
	err      error

	block       block
	blockAt, at int // which block that is, and which of its entries
	entry       entry.Entry

	buf                    *buffers // buf.frame holds the blocks from windowStart up to windowEnd
	windowStart, windowEnd int
	readBytes              int64
}

// Reset points the iterator at a table. With nil counters, as in a compaction,
// it neither uses the cache nor fills it.
func (it *Iterator) Reset(r *Reader, counters *Counters) {
	*it = Iterator{reader: r, counters: counters, blockAt: -1, buf: it.buf}
	it.index, it.err = r.loadIndex()
}

// Close gives back the iterator's buffers, which its entries may point into.
func (it *Iterator) Close() {
	if it.buf != nil {
		it.buf.release()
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
	if it.err != nil {
		return false
	}
	it.readBytes = 0
	if !it.loadBlock(min(it.reader.findBlock(it.index, key, &indexSearch{}), it.index.blocks()-1), direction, false) {
		return false
	}
	var ok bool
	it.at, ok = it.block.search(key, &it.entry)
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
	it.at = it.block.count()
	return it.Prev()
}

// Next implements entry.Iterator.
func (it *Iterator) Next() *entry.Entry {
	it.at++
	if it.at == it.block.count() {
		if !it.loadBlock(it.blockAt+1, +1, true) {
			return nil
		}
		it.at = 0
	}
	if !it.block.read(it.at, &it.entry) {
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
		it.at = it.block.count()
	}
	it.at--
	if !it.block.read(it.at, &it.entry) {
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
	var data []byte
	if it.counters != nil {
		data = it.reader.cached.get(i)
	}
	if data == nil {
		data, it.err = it.readBlock(i, direction)
		return it.err == nil && it.block.parse(data)
	}
	if !scanning {
		prefetchBlock(data)
	}
	if next := i + direction; next >= 0 && next < it.index.blocks() {
		prefetchBlock(it.reader.cached.slots[next].load())
	}
	it.counters.CacheHits.Add(1)
	return it.block.parse(data)
}

func (it *Iterator) readBlock(i, direction int) ([]byte, error) {
	if i < it.windowStart || i >= it.windowEnd {
		if err := it.readWindow(i, direction); err != nil {
			return nil, err
		}
	}
	data, err := it.reader.decodeDataBlock(i, it.frame(), &it.buf.block)
	if err == nil && it.counters != nil {
		it.counters.BlockReads.Add(1)
		it.reader.cached.offer(i, data)
	}
	return data, err
}

// frame returns the current block as it is in the file. It must be in the window.
func (it *Iterator) frame() []byte {
	offsets := it.index.offsets
	before := offsets[it.windowStart]
	return it.buf.frame[offsets[it.blockAt]-before : offsets[it.blockAt+1]-before]
}

// readWindow reads block i and some that the iterator will come to next.
func (it *Iterator) readWindow(i, direction int) (err error) {
	x := it.index
	it.readBytes = min(max(firstReadBytes, 2*it.readBytes), maxReadBytes)
	start, end := i, i+1
	for direction > 0 && end < x.blocks() && x.handle(start, end+1).Length <= it.readBytes {
		end++
	}
	for direction < 0 && start > 0 && x.handle(start-1, end).Length <= it.readBytes {
		start--
	}
	at := x.handle(start, end)
	if it.readBytes == maxReadBytes {
		// A long scan: let the device fetch the next window while this one is used.
		it.reader.file.Advise(vfs.WillRead, max(0, at.Offset+int64(direction)*at.Length), at.Length)
	}
	if it.buf == nil {
		it.buf = bufferPool.Get().(*buffers)
	}
	it.buf.frame, err = it.reader.read(at, it.buf.frame)
	if err != nil {
		return err
	}
	it.windowStart, it.windowEnd = start, end
	if it.counters != nil {
		it.counters.BytesRead.Add(at.Length)
	}
	return nil
}
