package sstable

import (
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
	blockAt, at int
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
	if !it.loadBlock(min(it.index.find(key, &place{}), it.index.blocks()-1), direction, false) {
		return false
	}
	var ok bool
	if it.at, ok = it.block.search(key, &it.entry); !ok {
		it.refuse()
	}
	return ok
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
	if it.at++; it.at == it.block.count() {
		if !it.loadBlock(it.blockAt+1, +1, true) {
			return nil
		}
		it.at = 0
	}
	if !it.block.read(it.at, &it.entry) {
		return it.refuse()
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
	if it.at--; !it.block.read(it.at, &it.entry) {
		return it.refuse()
	}
	return &it.entry
}

// refuse ends the iteration at an entry that could not be read.
func (it *Iterator) refuse() *entry.Entry {
	it.err = it.reader.badEntry(it.index, it.blockAt, it.entry.Kind)
	return nil
}

// loadBlock reports false on an error, or if there is no block i.
func (it *Iterator) loadBlock(i, direction int, scanning bool) bool {
	x := it.index
	if i < 0 || i >= x.blocks() {
		return false
	}
	if i == it.blockAt {
		return true
	}
	it.blockAt = i
	if it.counters != nil {
		if cached := x.shelf.Get(i); cached != nil {
			if !scanning {
				prefetchBlock(cached)
			}
			if next := i + direction; next >= 0 && next < x.blocks() {
				prefetchBlock(x.shelf.Get(next))
			}
			it.block.parse(cached) // only blocks that parse are cached
			it.counters.CacheHits.Add(1)
			return true
		}
	}
	if i < it.windowStart || i >= it.windowEnd {
		if it.err = it.readWindow(i, direction); it.err != nil {
			return false
		}
	}
	var data []byte
	if it.block, data, it.err = it.reader.parseFrame(x, i, it.frame(), &it.buf.block); it.err != nil {
		return false
	}
	if it.counters != nil {
		it.counters.BlockReads.Add(1)
		x.shelf.Offer(i, data, it.readBytes == maxReadBytes)
	}
	return true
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
	for direction > 0 && end < x.blocks() && x.extent(start, end+1).Length <= it.readBytes {
		end++
	}
	for direction < 0 && start > 0 && x.extent(start-1, end).Length <= it.readBytes {
		start--
	}
	at := x.extent(start, end)
	if it.readBytes == maxReadBytes {
		// A long scan: let the device fetch the next window while this one is used.
		it.reader.file.Advise(vfs.WillRead, max(0, at.Offset+int64(direction)*at.Length), at.Length)
	}
	if it.buf == nil {
		it.buf = bufferPool.Get().(*buffers)
	}
	if it.buf.frame, err = it.reader.readExtent(at, it.buf.frame); err != nil {
		return err
	}
	it.windowStart, it.windowEnd = start, end
	if it.counters != nil {
		it.counters.BytesRead.Add(at.Length)
	}
	return nil
}
