package sstable

import (
	"bytes"
	"encoding/binary"

	"github.com/siftkv/siftkv/entry"
)

// A data block is its entries and then a directory of them:
//
//	entry ... | start of each (2 bytes) | tag of each (1 byte) | count (2 bytes)
//
// An entry is:
//
//	key length (uvarint) | sequence number and kind (uvarint) | key | expiry, if any | value
//
// A tag is one byte of the key's hash, so a lookup finds its entry with one
// vectorised byte search and, nearly always, one key comparison. Every entry
// starts within the block's size limit, however long the last one is.

func tagOf(hash uint64) byte { return byte(hash) }

func directoryBytes(count int) int { return 3*count + 2 }

type blockBuilder struct {
	limit                 int64 // BlockBytes, or more for a compression that needs it
	entries, starts, tags []byte
}

// fits reports whether e belongs in this block. A block goes over its limit only
// if it would otherwise be mostly empty, because that wastes memory in the cache.
// An entry longer than a block gets one of its own, so that its neighbours stay cheap to read.
func (b *blockBuilder) fits(e *entry.Entry) bool {
	const entryOverhead = 10
	used := int64(len(b.entries) + directoryBytes(len(b.tags)))
	return used+e.Size()+entryOverhead <= b.limit || used < b.limit*3/4 && e.Size() < b.limit
}

func (b *blockBuilder) add(e *entry.Entry, hash uint64) {
	b.starts = le.AppendUint16(b.starts, uint16(len(b.entries)))
	b.tags = append(b.tags, tagOf(hash))
	entries := binary.AppendUvarint(b.entries, uint64(len(e.Key)))
	entries = binary.AppendUvarint(entries, e.Word())
	b.entries = append(e.AppendExpiry(append(entries, e.Key...)), e.Value...)
}

// finish returns the block, which is valid until the next add.
func (b *blockBuilder) finish() []byte {
	data := le.AppendUint16(append(append(b.entries, b.starts...), b.tags...), uint16(len(b.tags)))
	*b = blockBuilder{b.limit, data[:0], b.starts[:0], b.tags[:0]}
	return data
}

// block is a parsed data block. Each entry is checked as it is read.
type block struct {
	entries, starts, tags []byte
}

// parse points b at data, and reports whether its directory fits.
func (b *block) parse(data []byte) bool {
	if len(data) < directoryBytes(1) {
		return false
	}
	count := int(le.Uint16(data[len(data)-2:]))
	start := len(data) - directoryBytes(count)
	if count == 0 || start < 0 {
		return false
	}
	b.entries = data[:start]
	b.starts = data[start : start+2*count]
	b.tags = data[start+2*count : len(data)-2]
	return true
}

func (b *block) count() int      { return len(b.tags) }
func (b *block) start(i int) int { return int(le.Uint16(b.starts[2*i:])) }

// findTag returns the first entry from i on that has the hash's tag, or -1.
func (b *block) findTag(hash uint64, i int) int {
	if skip := bytes.IndexByte(b.tags[i:], tagOf(hash)); skip >= 0 {
		return i + skip
	}
	return -1
}

// read fills e with entry i, and reports whether it is well formed and of a
// known kind. The entry points into the block.
func (b *block) read(i int, e *entry.Entry) bool {
	starts := b.starts[2*i:]
	start, end := int(le.Uint16(starts)), len(b.entries)
	if len(starts) >= 4 {
		end = int(le.Uint16(starts[2:4]))
	}
	if start > end || end > len(b.entries) {
		return false
	}
	data := b.entries[start:end]
	var keyBytes, word uint64
	if len(data) >= 2 && data[0]|data[1] < 0x80 { // a short key on the last level
		keyBytes, word = uint64(data[0]), uint64(data[1])
		data = data[2:]
	} else {
		var n, m int
		keyBytes, n = binary.Uvarint(data)
		word, m = binary.Uvarint(data[max(n, 0):])
		if n <= 0 || m <= 0 {
			return false
		}
		data = data[n+m:]
	}
	if keyBytes > uint64(len(data)) {
		return false
	}
	e.Key, e.Value = data[:keyBytes], data[keyBytes:]
	return e.Unpack(word)
}

// search returns how many entries have a key below key. It reads them into e.
func (b *block) search(key []byte, e *entry.Entry) (below int, ok bool) {
	for end := b.count(); below < end; {
		middle := (below + end) / 2
		if !b.read(middle, e) {
			return 0, false
		}
		if bytes.Compare(e.Key, key) < 0 {
			below = middle + 1
		} else {
			end = middle
		}
	}
	return below, true
}
