package levels

import (
	"bytes"
	"sync/atomic"

	"github.com/siftkv/siftkv/internal/keyindex"
	"github.com/siftkv/siftkv/sstable"
)

// Table is a table that belongs to a store.
type Table struct {
	*sstable.Reader
	Number uint64
	// Hides estimates the bytes in older tables that this one deletes or
	// replaces with something far smaller.
	Hides int64
	// Release is called once no version holds the table.
	Release func()

	versions atomic.Int32
}

// Span returns the table's key range.
func (t *Table) Span() Span { return Span{Low: t.Smallest, High: t.Largest} }

// Span is the keys from Low to High, both included.
type Span struct {
	Low, High []byte
	Endless   bool // High is ignored
}

// Join returns the smallest span that covers both.
func (s Span) Join(t Span) Span {
	if bytes.Compare(t.Low, s.Low) < 0 {
		s.Low = t.Low
	}
	if bytes.Compare(t.High, s.High) > 0 {
		s.High = t.High
	}
	s.Endless = s.Endless || t.Endless
	return s
}

// Side returns -1 for a key below the span, 0 for one in it and +1 for one above.
func (s Span) Side(key []byte) int {
	switch {
	case bytes.Compare(key, s.Low) < 0:
		return -1
	case !s.Endless && bytes.Compare(key, s.High) > 0:
		return +1
	}
	return 0
}

// Run is a sorted list of tables whose key ranges do not overlap, so that at
// most one can hold a given key.
type Run struct {
	Level   int
	Tables  []*Table
	largest keyindex.Index
}

// NewRun indexes at least one table.
func NewRun(level int, tables []*Table) *Run {
	keys := make([][]byte, len(tables))
	for i, t := range tables {
		keys[i] = t.Largest
	}
	return &Run{Level: level, Tables: tables, largest: keyindex.New(keys)}
}

// Find returns the table whose range covers key. If there is none it returns
// the nearest, and false.
func (r *Run) Find(key []byte) (t *Table, inRange bool) {
	i := r.largest.Search(key)
	if i == len(r.Tables) {
		return r.Tables[i-1], false
	}
	return r.Tables[i], bytes.Compare(r.Tables[i].Smallest, key) <= 0
}

// Within returns the positions, from first up to end, of the tables that overlap s.
func (r *Run) Within(s Span) (first, end int) {
	first, end = r.largest.Search(s.Low), len(r.Tables)
	if !s.Endless {
		end = r.largest.Search(s.High)
		if end < len(r.Tables) && bytes.Compare(r.Tables[end].Smallest, s.High) <= 0 {
			end++
		}
	}
	return first, max(first, end)
}

// Overlapping returns the tables that overlap s.
func (r *Run) Overlapping(s Span) []*Table {
	first, end := r.Within(s)
	return r.Tables[first:end:end]
}
