package compaction

import (
	"errors"
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/wal"
)

// output cuts sorted entries into the tables of one run. It belongs to one goroutine,
// and ends with finish.
type output struct {
	versions   *version.Set
	older      *otherRuns
	tableBytes int64
	zone       func(key []byte) int // see plan; may be nil
	rangeSeq   uint64               // see sstable.Properties
	placement  placement

	finished []*version.Table

	// The table being written.
	table         *version.TableWriter
	tableZone     int
	obsoleteBytes int64
}

// placement is the tree that the new tables will join, and what they replace in it.
type placement struct {
	tree, inputs []*version.Run
	removed      []*version.Table
}

func (o *output) add(e *entry.Entry, newKey bool) (err error) {
	// A key's versions stay in one table, so that a run has one place to look.
	if newKey && (o.isTableFull() || o.table != nil && o.zoneOf(e.Key) != o.tableZone) {
		if err := o.finishTable(); err != nil {
			return err
		}
	}
	if o.table == nil {
		settings := o.versions.Settings
		o.table, err = o.versions.CreateTable(sstable.WriterOptions{
			Filter: settings.Filter, Prefix: settings.Prefix, Compression: settings.Compression, BitsPerKey: o.bitsPerKey,
		})
		if err != nil {
			return err
		}
		o.table.Properties().RangeSeq = o.rangeSeq
		o.tableZone, o.obsoleteBytes = o.zoneOf(e.Key), 0
	}
	if newKey && len(o.older.Runs) > 0 {
		o.obsoleteBytes += o.older.obsoleteBytes(e)
	}
	return o.table.Add(e)
}

func (o *output) isTableFull() bool {
	return o.table != nil && o.table.Properties().RawBytes >= o.tableBytes
}

func (o *output) zoneOf(key []byte) int {
	if o.zone == nil {
		return 0
	}
	return o.zone(key)
}

func (o *output) finishTable() error {
	t, err := o.table.Finish()
	o.table = nil
	if err != nil {
		return err
	}
	o.older.note(t, t.Load())
	t.ObsoleteBytes = max(o.obsoleteBytes, o.older.obsoleteByCompression(t))
	o.finished = append(o.finished, t)
	return nil
}

// finish returns the new tables, each synced. After an error, which may be the caller's,
// it leaves no file behind.
func (o *output) finish(err error) ([]*version.Table, error) {
	if err == nil && o.table != nil {
		err = o.finishTable()
	}
	o.older.logErrors(o.versions.Logger)
	if err == nil {
		return o.finished, nil
	}
	if o.table != nil {
		err = errors.Join(err, o.table.Discard())
	}
	o.versions.Discard(o.finished)
	return nil, wal.OrNoSpace(err)
}

// bitsPerKey sizes a new table's filter for the tree as it will be.
func (o *output) bitsPerKey(p *sstable.Properties) float64 {
	at := filterblock.Placement{Entries: p.Entries}
	count := func(tables []*version.Table, sign int64) {
		for _, t := range tables {
			at.StoreEntries += sign * t.Entries
			at.StoreFilterBytes += sign * t.Filter.Bytes
		}
	}
	count(o.finished, +1)
	count(o.placement.removed, -1)
	for _, run := range o.placement.tree {
		count(run.Tables, +1)
		if slices.ContainsFunc(o.placement.inputs, func(input *version.Run) bool { return input.RunID == run.RunID }) {
			continue
		}
		var overlapping int64
		for _, t := range run.Overlapping(version.Span{Low: p.Smallest, High: p.Largest}) {
			entries, _, _ := t.Between(p.Smallest, p.Largest) // if its index cannot be read, all of them count
			overlapping += entries
		}
		at.OtherRuns = append(at.OtherRuns, overlapping)
	}
	return o.versions.Settings.Filter.BitsFor(at)
}
