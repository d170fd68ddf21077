package version

import (
	"slices"
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/sstable"
)

// Scan says which tables an Iterator reads, and how.
type Scan struct {
	Span Span
	// If Prefix is not empty, every wanted key starts with it, so prefix filters can help.
	Prefix   []byte
	Prefixes *PrefixCounters
	Blocks   *sstable.Counters // nil to leave the cache alone
}

// PrefixCounters counts the answers of prefix filters.
type PrefixCounters struct {
	RuledOut, FalsePositives, Found atomic.Int64
}

// Iterator merges every version of every key in some memtables and runs. The
// zero value is ready for Reset.
type Iterator struct {
	entry.Merger
	scan Scan
	runs []runIterator
}

// Reset points a new or closed iterator at memtables and runs, both newest first.
func (it *Iterator) Reset(memtables []*Memtable, runs []*Run, scan Scan) {
	it.scan = scan
	for _, m := range memtables {
		it.Sources = m.AppendIterators(it.Sources)
	}
	it.runs = slices.Grow(it.runs, len(runs))
	for _, run := range runs {
		if first, end := run.Within(scan.Span); first < end {
			it.runs = it.runs[:len(it.runs)+1]
			source := &it.runs[len(it.runs)-1]
			source.run, source.scan = run, &it.scan
			source.first, source.end, source.at = first, end, -1
			it.Sources = append(it.Sources, source)
		}
	}
}

// Close gives back the iterator's buffers, and keeps the rest of its memory for Reset.
func (it *Iterator) Close() {
	for i := range it.runs {
		source := &it.runs[i]
		source.table.Close()
		source.run, source.err = nil, nil
	}
	it.Merger.Reset()
	it.runs, it.scan = it.runs[:0], Scan{}
}

// NextUnder is Next for an entry that a range tombstone deletes. If that deletes all
// that the entry's table has in the range, it skips the rest with one seek.
func (it *Iterator) NextUnder(tombstone entry.RangeTombstone) *entry.Entry {
	return it.Skip(func(source entry.Iterator) *entry.Entry {
		run, t := tableOf(source)
		switch {
		case t == nil || t.MaxSeq >= tombstone.Seq:
			return source.Next()
		case tombstone.EndsAbove(t.Largest):
			return run.nextTable()
		default:
			return run.table.SeekGE(tombstone.End)
		}
	})
}

// PrevUnder is to Prev what NextUnder is to Next.
func (it *Iterator) PrevUnder(tombstone entry.RangeTombstone) *entry.Entry {
	return it.Skip(func(source entry.Iterator) *entry.Entry {
		run, t := tableOf(source)
		switch {
		case t == nil || t.MaxSeq >= tombstone.Seq:
			return source.Prev()
		case tombstone.Contains(t.Smallest):
			return run.orBefore(nil)
		default:
			return run.table.SeekLT(tombstone.Start)
		}
	})
}

// tableOf returns the table that a source is in, or nil for a memtable.
func tableOf(source entry.Iterator) (*runIterator, *Table) {
	if it, ok := source.(*runIterator); ok {
		return it, it.run.Tables[it.at]
	}
	return nil, nil
}

// runIterator is an entry.Iterator over a run. It opens one table at a time.
type runIterator struct {
	run            *Run
	scan           *Scan
	first, end, at int // positions in run.Tables
	table          sstable.Iterator
	err            error
}

func (it *runIterator) Err() error {
	if it.err != nil {
		return it.err
	}
	return it.table.Err()
}

func (it *runIterator) SeekGE(key []byte) *entry.Entry {
	// The table found has a key at or above key, so only an error gives nil.
	if !it.open(max(it.first, it.run.largest.Search(key)), +1) {
		return nil
	}
	return it.table.SeekGE(key)
}

func (it *runIterator) SeekLT(key []byte) *entry.Entry {
	if !it.open(min(it.end-1, it.run.largest.Search(key)), -1) {
		return nil
	}
	return it.orBefore(it.table.SeekLT(key))
}

func (it *runIterator) Last() *entry.Entry {
	if !it.open(it.end-1, -1) {
		return nil
	}
	return it.table.Last()
}

func (it *runIterator) Next() *entry.Entry {
	if e := it.table.Next(); e != nil {
		return e
	}
	return it.nextTable()
}

// nextTable moves to the first entry of the next table.
func (it *runIterator) nextTable() *entry.Entry {
	if !it.open(it.at+1, +1) {
		return nil
	}
	return it.table.SeekGE(nil)
}

func (it *runIterator) Prev() *entry.Entry { return it.orBefore(it.table.Prev()) }

// orBefore returns e or, if that is nil, the last entry of the table before.
func (it *runIterator) orBefore(e *entry.Entry) *entry.Entry {
	if e != nil || !it.open(it.at-1, -1) {
		return e
	}
	return it.table.Last()
}

// open moves to table i or, if that lacks the scan's prefix, to the next in that
// direction. It reports false if there is none, or after any error.
func (it *runIterator) open(i, direction int) bool {
	for ; it.Err() == nil && i >= it.first && i < it.end; i += direction {
		if i == it.at || it.openIfWanted(i) {
			return true
		}
	}
	return false
}

func (it *runIterator) openIfWanted(i int) bool {
	t := it.run.Tables[i]
	prefix, filtered := t.PrefixRule.Of(it.scan.Prefix)
	if filtered {
		var maybe bool
		maybe, it.err = t.MayHavePrefix(prefix)
		if !maybe {
			it.scan.Prefixes.RuledOut.Add(1)
		}
		if !maybe || it.err != nil {
			return false
		}
	}
	it.at = i
	it.table.Reset(t.Reader, it.scan.Blocks)
	switch {
	case !filtered:
	case it.table.HasPrefix(prefix):
		it.scan.Prefixes.Found.Add(1)
	case it.table.Err() == nil:
		it.scan.Prefixes.FalsePositives.Add(1)
	}
	return true
}
