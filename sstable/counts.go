package sstable

import (
	"encoding/binary"

	"github.com/siftkv/siftkv/entry"
)

// A table that has tombstones or expiries counts them for each row of its index, in a block
// that only estimates read. They often lie together, so the table's totals say little of one range.
//
//	tombstones (uvarint) | entries with an expiry (uvarint) | and so on for each row

// Counts is the number of entries that have no value, or will stop having one.
type Counts struct{ Tombstones, Expiring int64 }

func (c *Counts) add(e *entry.Entry) {
	if e.Kind == entry.Delete {
		c.Tombstones++
	} else if e.Expires != 0 {
		c.Expiring++
	}
}

// endRow moves the counts of the row that has just ended to the block.
func (w *Writer) endRow() {
	w.rowCounts = binary.AppendUvarint(binary.AppendUvarint(w.rowCounts, uint64(w.counts.Tombstones)), uint64(w.counts.Expiring))
	w.counts = Counts{}
}

// CountsBetween is Between for those counts.
func (r *Reader) CountsBetween(low, high []byte) (Counts, error) {
	x, err := r.loadIndex()
	if err != nil {
		return Counts{}, err
	}
	first, end := r.rowsBetween(x, low, high)
	if _, ok := r.Blocks[countsBlock]; !ok {
		return Counts{Tombstones: r.Tombstones * int64(end-first) / int64(x.blocks())}, nil
	}
	sums, err := r.countSums.load(r, countsBlock, func(data []byte) (*[]Counts, bool) { return parseCounts(data, x.blocks()) })
	if err != nil {
		return Counts{}, err
	}
	before, after := (*sums)[first], (*sums)[end]
	return Counts{after.Tombstones - before.Tombstones, after.Expiring - before.Expiring}, nil
}

// parseCounts returns the sum before each row, and after the last.
func parseCounts(data []byte, rows int) (*[]Counts, bool) {
	sums := make([]Counts, 1, rows+1)
	for len(data) > 0 && len(sums) <= rows {
		tombstones, n := binary.Uvarint(data)
		expiring, m := binary.Uvarint(data[max(n, 0):])
		if n <= 0 || m <= 0 {
			return nil, false
		}
		last := sums[len(sums)-1]
		sums, data = append(sums, Counts{last.Tombstones + int64(tombstones), last.Expiring + int64(expiring)}), data[n+m:]
	}
	return &sums, len(data) == 0 && len(sums) == rows+1
}
