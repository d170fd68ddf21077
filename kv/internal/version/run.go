package version

import (
	"bytes"
	"cmp"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/keyindex"
	"github.com/siftkv/siftkv/internal/refcount"
	"github.com/siftkv/siftkv/kv/internal/filepool"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/sstable"
)

// Table is a table that belongs to a store. It is read-only once it is in a version.
type Table struct {
	*sstable.Reader
	Number        uint64
	ObsoleteBytes int64 // see manifest.Table

	tombstones *entry.RangeTombstones // only in a RangeTable
	file       *filepool.File
	versions   refcount.Count
}

// Range returns the table's key range.
func (t *Table) Range() entry.Range {
	return entry.Range{Start: t.Smallest, End: entry.RangeOf(t.Largest).End}
}

// FileName returns the name of the table's file.
func (t *Table) FileName() string { return manifest.FileName(t.Number, manifest.TableExt) }

// Span is Range with both ends included.
func (t *Table) Span() Span { return Span{Low: t.Smallest, High: t.Largest} }

// Describe returns the manifest's description of tables that are in one run.
func Describe(id RunID, tables []*Table) (described []manifest.Table) {
	for _, t := range tables {
		run := id.Order
		if run == t.Number && len(tables) == 1 {
			run = 0
		}
		described = append(described, manifest.Table{
			Number: t.Number, Level: id.Level, Run: run, Size: t.Size, Fingerprint: t.Fingerprint,
			Smallest: t.Smallest, Largest: t.Largest, ObsoleteBytes: t.ObsoleteBytes, Ranges: t.tombstones != nil,
		})
	}
	return described
}

// Span is the keys from Low to High, both included.
type Span struct {
	Low, High []byte
	Endless   bool // High is ignored
}

// SpanOf returns a span that covers r.
func SpanOf(r entry.Range) Span { return Span{Low: r.Start, High: r.End, Endless: r.End == nil} }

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

// RunID is a run's place in the tree. A lower level is newer, and on level 0 so
// is a higher Order.
type RunID struct {
	Level int
	Order uint64
}

func runOf(t manifest.Table) RunID {
	if t.Level == 0 {
		return RunID{Order: cmp.Or(t.Run, t.Number)}
	}
	return RunID{Level: t.Level}
}

// Run is a sorted list of tables whose key ranges do not overlap, so that at
// most one can hold a given key. It is immutable.
type Run struct {
	RunID
	Tables  []*Table
	largest keyindex.Index

	Size, ObsoleteBytes, FilterBytes int64 // of all the tables
	LargestTable                     int64 // its size
	entries, largeValues             int64
}

// NewRun indexes at least one table.
func NewRun(id RunID, tables []*Table) *Run {
	r, keys := &Run{RunID: id, Tables: tables}, make([][]byte, len(tables))
	for i, t := range tables {
		keys[i] = t.Largest
		r.Size += t.Size
		r.entries += t.Entries
		r.largeValues += t.LargeValues
		r.FilterBytes += t.Filter.Bytes
		r.ObsoleteBytes += t.ObsoleteBytes
		r.LargestTable = max(r.LargestTable, t.Size)
	}
	r.largest = keyindex.New(keys)
	return r
}

// HasLargeValues reports whether at least a third of the runs' entries are large values. That
// allows for a small key or two beside each.
func HasLargeValues(runs ...*Run) bool {
	var entries, large int64
	for _, run := range runs {
		entries += run.entries
		large += run.largeValues
	}
	return large > 0 && 3*large >= entries
}

// Within returns the positions, from first up to end, of the tables that overlap s.
func (r *Run) Within(s Span) (first, end int) {
	end = len(r.Tables)
	if len(s.Low) > 0 {
		first = r.largest.Search(s.Low)
	}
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
