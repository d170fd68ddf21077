package compaction

import (
	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/sstable"
)

// Below is the runs under some new entries. It says, mostly from filters and
// indexes, what those entries hide.
type Below struct {
	runs         []*levels.Run
	largestEntry int64
}

// NewBelow takes the runs under the given level. Level -1 is the memtables'.
func NewBelow(v *levels.Version, level int) Below {
	var b Below
	for _, run := range v.Runs {
		if run.Level > level {
			b.runs = append(b.runs, run)
			for _, t := range run.Tables {
				b.largestEntry = max(b.largestEntry, t.LargestEntry)
			}
		}
	}
	return b
}

// Hidden estimates the bytes that e keeps from being freed. For a tombstone,
// zero is certain: no table below holds its key. A put that is not far smaller
// than anything below gets zero without a look, since its own size weighs enough.
func (b *Below) Hidden(e *entry.Entry) int64 {
	if e.Kind != entry.Delete && 4*e.Size() >= b.largestEntry {
		return 0
	}
	// The first run that admits the key may not have it, so ask them all.
	hash, most := filter.Hash(e.Key), int64(0)
	for _, run := range b.runs {
		t, inRange := run.Find(e.Key)
		if !inRange {
			continue
		}
		// A table that cannot be read may hold the key. That is the safe
		// answer, and damage in one table should not stop every flush.
		if f, err := t.KeyFilter(); err == nil && f != nil && !f.MayContain(hash) {
			continue
		}
		most = max(most, 1, entryBytes(t, e.Key, hash))
	}
	return most
}

// entryBytes estimates the disk space that key takes if t holds it. The index
// knows only each block's average, which says little of a value that shares its
// block with far smaller ones. Where that can be, a sample of keys is read.
func entryBytes(t *levels.Table, key []byte, hash uint64) int64 {
	const sampleEvery = 64
	average, block, err := t.EntryBytes(key)
	if err != nil {
		return t.Size / t.Entries
	}
	if hash>>8%sampleEvery != 0 || average == block || t.LargestEntry <= 4*(t.RawBytes/t.Entries) {
		return average
	}
	value, _, _ := t.Get(nil, key, &sstable.Query{Hash: hash, Seq: entry.Latest, Counters: &sstable.Counters{}}) // on an error, the average stands
	return average + sampleEvery*max(0, min(int64(len(value)), block)-average)
}

// HiddenByCompression covers what Hidden leaves out: a table's own size weighs
// too little if it compresses far better than the tables that it may replace.
func (b *Below) HiddenByCompression(t *levels.Table) int64 {
	var disk, raw int64
	for _, run := range b.runs {
		for _, under := range run.Overlapping(t.Span()) {
			disk, raw = disk+under.Size, raw+under.RawBytes
		}
	}
	// Small tables take more than their raw bytes, which is no matter here.
	if likeThem := int64(float64(t.RawBytes) * min(1, float64(disk)/float64(raw+1))); likeThem > 4*t.Size {
		return likeThem
	}
	return 0
}
