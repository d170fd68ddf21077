package levels

import (
	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/sstable"
)

// Scan says which tables of a run an Iterator reads, and how.
type Scan struct {
	Span     Span
	Prefix   []byte            // if not empty, every wanted key starts with it
	Counters *sstable.Counters // nil to leave the cache alone
}

// Iterator is an entry.Iterator over a run. It opens one table at a time.
type Iterator struct {
	run            *Run
	scan           *Scan
	first, end, at int // positions in run.Tables
	table          sstable.Iterator
	err            error
}

// Reset points a new or closed iterator at a run, and reports whether any table
// overlaps the scan.
func (it *Iterator) Reset(run *Run, scan *Scan) bool {
	it.run, it.scan, it.at = run, scan, -1
	it.first, it.end = run.Within(scan.Span)
	return it.first < it.end
}

// Close gives back the iterator's buffers.
func (it *Iterator) Close() {
	it.table.Close()
	it.run, it.scan, it.err = nil, nil, nil
}

// Err implements entry.Iterator.
func (it *Iterator) Err() error {
	if it.err != nil {
		return it.err
	}
	return it.table.Err()
}

// SeekGE implements entry.Iterator.
func (it *Iterator) SeekGE(key []byte) *entry.Entry {
	// The table found has a key at or above key, so only an error gives nil.
	if !it.open(max(it.first, it.run.largest.Search(key)), +1) {
		return nil
	}
	return it.table.SeekGE(key)
}

// SeekLT implements entry.Iterator.
func (it *Iterator) SeekLT(key []byte) *entry.Entry {
	if !it.open(min(it.end-1, it.run.largest.Search(key)), -1) {
		return nil
	}
	return it.orBefore(it.table.SeekLT(key))
}

// Last implements entry.Iterator.
func (it *Iterator) Last() *entry.Entry {
	if !it.open(it.end-1, -1) {
		return nil
	}
	return it.table.Last()
}

// Next implements entry.Iterator.
func (it *Iterator) Next() *entry.Entry {
	if e := it.table.Next(); e != nil || !it.open(it.at+1, +1) {
		return e
	}
	return it.table.SeekGE(nil)
}

// Prev implements entry.Iterator.
func (it *Iterator) Prev() *entry.Entry { return it.orBefore(it.table.Prev()) }

// orBefore returns e or, if that is nil, the last entry of the table before.
func (it *Iterator) orBefore(e *entry.Entry) *entry.Entry {
	if e != nil || !it.open(it.at-1, -1) {
		return e
	}
	return it.table.Last()
}

// open moves to table i or, if its prefix filter rules it out, to the next in
// that direction. It reports false if there is none, or after any error.
func (it *Iterator) open(i, direction int) bool {
	for ; it.Err() == nil && i >= it.first && i < it.end; i += direction {
		if i == it.at {
			return true
		}
		t, wanted := it.run.Tables[i], true
		if len(it.scan.Prefix) > 0 {
			wanted, it.err = t.MayHavePrefix(it.scan.Prefix)
		}
		if wanted && it.err == nil {
			it.table.Reset(t.Reader, it.scan.Counters)
			it.at = i
			return true
		}
	}
	return false
}
