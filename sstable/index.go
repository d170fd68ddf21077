package sstable

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/cache"
	"github.com/siftkv/siftkv/internal/cpu"
	"github.com/siftkv/siftkv/internal/keyindex"
)

// The index block has one row for each data block:
//
//	frame length (uvarint) | entries (uvarint) | separator length (uvarint) | separator
//
// A separator is at or above every key of its block, and below every key of the
// next, unless one key's versions run on into it. The last is the largest key.

func appendIndexRow(dst []byte, frameBytes, entries int, separator []byte) []byte {
	for _, n := range [...]int{frameBytes, entries, len(separator)} {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return append(dst, separator...)
}

// separate returns a short key that is at or above last and, unless the two are
// equal, below next. It may overwrite last.
func separate(last, next []byte) []byte {
	shared := entry.SharedPrefix(last, next)
	if shared < len(last) && shared+1 < len(next) {
		return next[:shared+1]
	}
	for i := shared; i < len(last)-1; i++ {
		if last[i] < 0xff && (i > shared || last[i]+1 < next[i]) {
			last[i]++
			return last[:i+1]
		}
	}
	return last
}

// index is a decoded index block, and the cache's slots for the blocks in it.
type index struct {
	separators keyindex.Index
	shelf      *cache.Shelf
	offsets    []int64 // of each block, and of the end of the last
	entries    []uint8 // in each block, capped
}

// parseIndex decodes an index whose data blocks must end by offset limit.
func parseIndex(data []byte, limit int64) (x *index, ok bool) {
	var separators [][]byte
	x = &index{offsets: []int64{0}}
	for end := int64(0); len(data) > 0; {
		var row [3]uint64
		for i := range row {
			value, n := binary.Uvarint(data)
			if n <= 0 {
				return nil, false
			}
			row[i], data = value, data[n:]
		}
		frameBytes, entries, length := row[0], row[1], row[2]
		if frameBytes == 0 || frameBytes > uint64(min(limit-end, math.MaxInt32)) || entries == 0 || length > uint64(len(data)) {
			return nil, false
		}
		if len(separators) > 0 && bytes.Compare(separators[len(separators)-1], data[:length]) > 0 {
			return nil, false
		}
		end += int64(frameBytes)
		x.offsets, x.entries = append(x.offsets, end), append(x.entries, uint8(min(entries, math.MaxUint8)))
		separators, data = append(separators, data[:length]), data[length:]
	}
	if len(separators) == 0 {
		return nil, false
	}
	x.separators = keyindex.New(separators)
	x.offsets, x.entries = append([]int64(nil), x.offsets...), bytes.Clone(x.entries) // shed spare capacity
	return x, true
}

func (x *index) blocks() int { return len(x.entries) }

// place is how far the search for one key has come in an index. The zero value
// has not begun.
type place struct {
	index  *index
	blocks keyindex.Range
}

// approach narrows the search to a few blocks, and starts fetching from main
// memory all that is kept about them, so that there is one wait.
func (x *index) approach(key []byte, p *place) {
	if p.index == x {
		return
	}
	r := x.separators.Narrow(key)
	if p.index, p.blocks = x, r; r.First < r.Last {
		x.separators.Prefetch(r)
		x.shelf.Prefetch(r.First, r.Last+1)
		cpu.Prefetch(x.offsets[r.First : r.Last+2])
	}
}

// find returns the first block that can hold key, or the number of blocks.
func (x *index) find(key []byte, p *place) int {
	x.approach(key, p)
	i := x.separators.Pick(key, p.blocks)
	p.blocks = keyindex.Range{First: i, Last: i}
	return i
}

// extent covers the blocks from first up to end.
func (x *index) extent(first, end int) Extent {
	return Extent{x.offsets[first], x.offsets[end] - x.offsets[first]}
}

func (x *index) bytes() int64 {
	const slotBytes = 16
	return x.separators.Bytes() + int64(8*cap(x.offsets)+cap(x.entries)+slotBytes*x.blocks())
}
