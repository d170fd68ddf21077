package version

import (
	"cmp"
	"errors"
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/wal"
)

// The range tombstones that have left the memtables are in one table of their own,
// outside the runs, and in memory. So no filter can hide one, and a lookup asks
// about them once, whatever the shape of the tree. Each is dropped when every table
// under it has been rewritten without the entries that it deletes.

// Ranges returns the range tombstones that have been flushed.
func (v *Version) Ranges() *entry.RangeTombstones {
	if v.RangeTable == nil {
		return nil
	}
	return v.RangeTable.tombstones
}

// editRanges extends an edit that leads from old to next, so that it adds some range
// tombstones and drops those that next does not need. It returns any table that it wrote.
func (f *files) editRanges(e *manifest.Edit, old, next *Version, added *entry.RangeTombstones) ([]*Table, error) {
	if added == nil && (old.RangeTable == nil || len(e.Removed) == 0) {
		return nil, nil
	}
	var needed []entry.RangeTombstone
	for tombstone := range old.Ranges().Union(added).From(nil) {
		if next.needs(tombstone) {
			needed = append(needed, tombstone)
		}
	}
	if added == nil && int64(len(needed)) == old.RangeTable.Entries {
		return nil, nil
	}
	var created []*Table
	if len(needed) > 0 {
		t, err := f.writeRangeTable(needed)
		if err != nil && added == nil {
			f.Logger.Warn("cannot drop obsolete range tombstones yet", "error", err)
			return nil, nil
		} else if err != nil {
			return nil, wal.OrNoSpace(err)
		}
		created = []*Table{t}
		e.Added = append(e.Added, Describe(RunID{Order: t.Number}, created)...)
	}
	if old.RangeTable != nil {
		e.Removed = append(e.Removed, old.RangeTable.Number)
	}
	return created, nil
}

// needs reports whether any table may still have an entry that the tombstone deletes.
func (v *Version) needs(tombstone entry.RangeTombstone) bool {
	isUnder := func(t *Table) bool { return t.RangeSeq < tombstone.Seq && tombstone.EndsAbove(t.Smallest) }
	for _, run := range slices.Backward(v.Runs) {
		if slices.ContainsFunc(run.Overlapping(SpanOf(tombstone.Range)), isUnder) {
			return true
		}
	}
	return false
}

// writeRangeTable durably writes tombstones that are sorted and do not overlap.
func (f *files) writeRangeTable(tombstones []entry.RangeTombstone) (*Table, error) {
	w, err := f.CreateTable(sstable.WriterOptions{})
	if err != nil {
		return nil, err
	}
	for _, tombstone := range tombstones {
		err = cmp.Or(err, w.Add(tombstone.Entry()))
	}
	if err != nil {
		return nil, errors.Join(err, w.Discard())
	}
	t, err := w.Finish()
	if err != nil {
		return nil, err
	}
	if err := f.Dir.SyncDir(f.Dir.Name); err != nil {
		f.Discard([]*Table{t})
		return nil, err
	}
	t.tombstones = entry.NewRangeTombstones(tombstones)
	return t, nil
}

// readTombstones loads the table of range tombstones.
func (t *Table) readTombstones() error {
	var it sstable.Iterator
	it.Reset(t.Reader, nil)
	defer it.Close()
	var sorted []entry.RangeTombstone
	for e := it.SeekGE(nil); e != nil; e = it.Next() {
		if e.Kind != entry.DeleteRange || e.Seq == 0 || len(sorted) > 0 && sorted[len(sorted)-1].EndsAbove(e.Key) {
			return corruption.At(t.Name, 0, "entry %d is not the next range tombstone", len(sorted))
		}
		sorted = append(sorted, entry.RangeTombstone{Range: e.RangeTombstone().Clone(), Seq: e.Seq})
	}
	t.tombstones = entry.NewRangeTombstones(sorted)
	return it.Err()
}
