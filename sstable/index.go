package sstable

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/cpu"
	"github.com/siftkv/siftkv/internal/keyindex"
)

// The index block has one row for each data block:
//
//	frame length (uvarint) | entries (uvarint) | separator length (uvarint) | separator
//
// A separator is at or above every key of its block, and below every key of the
// next, unless one key's versions run on into it. The last is the largest key.
//
// The row of a large value has 0 entries and the whole key as its separator, and
// goes on with the entry's sequence number and kind, the value's length, and any expiry.

// separator returns a short key that is at or above last and, unless the two are
// equal, below next. It may overwrite last.
func separator(last, next []byte) []byte {
	shared := keyindex.SharedPrefix(last, next)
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

// index is a decoded index block.
type index struct {
	separators keyindex.Index
	offsets    []int64  // of each block, and of the end of the last
	entries    []uint16 // in each block; 0 for a large value

	// The rows of large values, which spare a read to whoever wants only the key.
	largeRows   []byte
	largeStarts []uint32 // for each block, if there are any

	totals totals
}

// indexRow is one row of the index block.
type indexRow struct {
	frameBytes, entries uint64
	separator           []byte
	word, valueBytes    uint64 // of a large value
	expiry              []byte // likewise, as Entry.AppendExpiry stores it
}

func (row *indexRow) appendTo(dst []byte) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, row.frameBytes), row.entries)
	dst = append(binary.AppendUvarint(dst, uint64(len(row.separator))), row.separator...)
	if row.entries == 0 {
		dst = append(binary.AppendUvarint(binary.AppendUvarint(dst, row.word), row.valueBytes), row.expiry...)
	}
	return dst
}

// parse returns what follows the row at the start of data.
func (row *indexRow) parse(data []byte) (rest []byte, ok bool) {
	ok = true
	next := func() uint64 {
		value, n := binary.Uvarint(data)
		ok = ok && n > 0
		data = data[max(n, 0):]
		return value
	}
	row.frameBytes, row.entries = next(), next()
	length := next()
	if length > uint64(len(data)) {
		return nil, false
	}
	row.separator, data = data[:length], data[length:]
	if row.entries == 0 {
		row.word, row.valueBytes = next(), next()
		e := entry.Entry{Value: data}
		ok = ok && e.Unpack(row.word) && e.Kind == entry.Put && row.valueBytes <= entry.MaxValueBytes
		row.expiry, data = data[:len(data)-len(e.Value)], e.Value
	}
	return data, ok
}

// readEntry fills e with all but the value of a large value's row.
func (row *indexRow) readEntry(e *entry.Entry) {
	e.Key, e.Value = row.separator, row.expiry
	e.Unpack(row.word)
	e.Value = nil
}

// parseIndex decodes an index whose data blocks must end by offset limit.
func parseIndex(data []byte, limit int64) (x *index, ok bool) {
	rows := estimateRows(data)
	separators := make([][]byte, 0, rows)
	x = &index{offsets: make([]int64, 1, rows+1), entries: make([]uint16, 0, rows)}
	for end := int64(0); len(data) > 0; {
		var row indexRow
		rest, ok := row.parse(data)
		if !ok || row.frameBytes == 0 || row.frameBytes > uint64(min(limit-end, math.MaxInt32)) ||
			len(separators) > 0 && bytes.Compare(separators[len(separators)-1], row.separator) > 0 {
			return nil, false
		}
		if row.entries == 0 {
			x.largeStarts = append(x.largeStarts, make([]uint32, len(separators)-len(x.largeStarts))...)
			x.largeStarts = append(x.largeStarts, uint32(len(x.largeRows)))
			x.largeRows = append(x.largeRows, data[:len(data)-len(rest)]...)
		}
		end += int64(row.frameBytes)
		x.offsets = append(x.offsets, end)
		x.entries = append(x.entries, uint16(min(row.entries, math.MaxUint16)))
		separators = append(separators, row.separator)
		data = rest
	}
	if len(separators) == 0 {
		return nil, false
	}
	x.separators = keyindex.New(separators)
	x.largeRows, x.largeStarts = slices.Clone(x.largeRows), slices.Clone(x.largeStarts) // without spare capacity
	for i := range x.blocks() {
		x.totals.add(x, i)
	}
	return x, true
}

// estimateRows goes by the first few, and errs on the high side. That takes less time
// than growing the index row by row would.
func estimateRows(data []byte) int {
	const sampleRows = 256
	var row indexRow
	rows, rest := 0, data
	for ok := true; ok && len(rest) > 0 && rows < sampleRows; rows++ {
		rest, ok = row.parse(rest)
	}
	if len(rest) == 0 {
		return rows
	}
	return int(1.05 * float64(rows) * float64(len(data)) / float64(len(data)-len(rest)))
}

func (x *index) isLarge(i int) bool { return i < len(x.largeStarts) && x.entries[i] == 0 }

// largeEntry fills e with all but the value of block i, and returns the value's length.
func (x *index) largeEntry(i int, e *entry.Entry) int {
	var row indexRow
	row.parse(x.largeRows[x.largeStarts[i]:])
	row.readEntry(e)
	return int(row.valueBytes)
}

func (x *index) blocks() int { return len(x.entries) }

// handle covers the blocks from first up to end.
func (x *index) handle(first, end int) BlockHandle {
	return BlockHandle{x.offsets[first], x.offsets[end] - x.offsets[first]}
}

// indexSearch is a search for one key that can be done in two steps. The zero
// value has not begun.
type indexSearch struct {
	index  *index
	blocks keyindex.Range // those that can still be the answer
}

// narrowSearch is the first step. It leaves a few blocks, and prefetches all that
// is kept about them, so that there is one wait for main memory.
func (r *Reader) narrowSearch(x *index, key []byte, s *indexSearch) {
	blocks := x.separators.Narrow(key)
	*s = indexSearch{x, blocks}
	if blocks.First < blocks.Last {
		x.separators.Prefetch(blocks)
		cpu.Prefetch(r.cached.slots[blocks.First : blocks.Last+1])
		cpu.Prefetch(x.offsets[blocks.First : blocks.Last+2])
	}
}

// findBlock returns the first block that can hold key, or the number of blocks.
func (r *Reader) findBlock(x *index, key []byte, s *indexSearch) int {
	if s.index != x {
		r.narrowSearch(x, key, s)
	}
	i := x.separators.Pick(key, s.blocks)
	s.blocks = keyindex.Range{First: i, Last: i}
	return i
}

// IndexBytes returns the memory that the index takes, or 0 until it is loaded.
func (r *Reader) IndexBytes() int64 {
	const cacheSlotBytes = 16
	x := r.index.Load()
	if x == nil {
		return 0
	}
	return x.separators.Bytes() + int64(cap(x.largeRows)+4*cap(x.largeStarts)+8*cap(x.offsets)+2*cap(x.entries)+cacheSlotBytes*x.blocks())
}

// EntryBytes returns, from the index alone, the disk space of the block that
// would hold key, and that of the average entry in it.
func (r *Reader) EntryBytes(key []byte) (average, block int64, err error) {
	x, err := r.loadIndex()
	if err != nil {
		return 0, 0, err
	}
	i := min(x.separators.Search(key), x.blocks()-1)
	block = x.handle(i, i+1).Length
	return block / max(1, int64(x.entries[i])), block, nil
}

// Between estimates, from the index alone, how many entries lie between two keys, and
// the bytes of their keys and values. After an error, the estimate is all of them.
func (r *Reader) Between(low, high []byte) (entries, rawBytes int64, err error) {
	if r.isWithin(low, high) {
		return r.Entries, r.RawBytes, nil
	}
	x, err := r.loadIndex()
	if err != nil {
		return r.Entries, r.RawBytes, err
	}
	var part totals
	for i, end := r.rowsBetween(x, low, high); i < end; i++ {
		part.add(x, i)
	}
	// Data blocks are all about equally full before compression, counting what each entry adds.
	overhead := int64(4 + len(binary.AppendUvarint(nil, r.MaxSeq<<4)))
	allBlocks := r.RawBytes - x.totals.largeBytes + overhead*x.totals.smallEntries
	smallBytes := allBlocks*part.dataBlocks/max(1, x.totals.dataBlocks) - overhead*part.smallEntries
	return part.entries, part.largeBytes + max(0, smallBytes), nil
}

func (r *Reader) isWithin(low, high []byte) bool {
	return bytes.Compare(low, r.Smallest) <= 0 && bytes.Compare(high, r.Largest) >= 0
}

// rowsBetween takes the row around low and leaves the one around high, which is right on average.
func (r *Reader) rowsBetween(x *index, low, high []byte) (first, end int) {
	if r.isWithin(low, high) {
		return 0, x.blocks()
	}
	first = x.separators.Search(low)
	return first, max(first, x.separators.Search(high))
}

// totals adds up rows of the index.
type totals struct{ entries, smallEntries, dataBlocks, largeBytes int64 }

func (t *totals) add(x *index, i int) {
	if !x.isLarge(i) {
		t.entries += int64(x.entries[i])
		t.smallEntries += int64(x.entries[i])
		t.dataBlocks++
		return
	}
	var e entry.Entry
	valueBytes := x.largeEntry(i, &e)
	t.entries++
	t.largeBytes += int64(len(e.Key) + valueBytes)
}
