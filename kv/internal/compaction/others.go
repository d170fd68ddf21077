package compaction

import (
	"iter"
	"log/slog"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/sstable"
)

const minEntriesToSample = 100_000

// otherRuns answers questions about the runs that lie under or over a job's entries,
// mostly from their filters and indexes. It belongs to one goroutine.
type otherRuns struct {
	version.Version
	entries, largestEntry int64
	// A corrupt table should not stop every flush, nor be read again for each key.
	unreadable map[*version.Table]error
}

func newOtherRuns(runs []*version.Run) *otherRuns {
	o := &otherRuns{Runs: runs, unreadable: map[*version.Table]error{}}
	for t := range o.Tables() {
		o.entries += t.Entries
		o.largestEntry = max(o.largestEntry, t.LargestEntry)
	}
	return o
}

// mayHaveValue reports whether the older tables can give key a value, given the sequence
// number of a range tombstone over it, or 0. A tombstone is dropped on a "no", so that
// must be certain. An older tombstone proves nothing: a sweep that was dropped may have
// left a newer value under it.
func (o *otherRuns) mayHaveValue(key []byte, rangeSeq uint64) bool {
	for t := range o.candidates(key) {
		if t.MaxSeq >= rangeSeq {
			return true
		}
	}
	return false
}

// hides reports whether the runs give a reader its answer for key, so that it never looks
// further down. Older versions are dropped on a "yes", so that must be certain.
func (o *otherRuns) hides(key []byte, reader entry.ReadPoint) bool {
	for t := range o.candidates(key) {
		if o.unreadable[t] != nil {
			continue
		}
		q := sstable.NewQuery(key)
		q.ReadPoint, q.KeyOnly = reader, true
		_, visibility, err := t.Get(nil, key, q)
		if o.note(t, err); err == nil && (visibility == entry.Live || visibility == entry.Deleted) {
			return true
		}
	}
	return false
}

// candidates yields the tables whose filters admit key, or cannot be read.
func (o *otherRuns) candidates(key []byte) iter.Seq[*version.Table] {
	return func(yield func(*version.Table) bool) {
		hash := filter.Hash(key)
		for i := range o.Sources() {
			source := o.Source(i, key, nil)
			t, maybe := source.Table, source.InRange
			if maybe && o.unreadable[t] == nil {
				var err error
				maybe, err = t.MayContain(hash)
				if maybe && err == nil {
					maybe, err = t.MayHavePrefixOf(key)
				}
				o.note(t, err)
			}
			if maybe && !yield(t) {
				return
			}
		}
	}
}

func (o *otherRuns) note(t *version.Table, err error) {
	if err != nil {
		o.unreadable[t] = err
	}
}

func (o *otherRuns) logErrors(logger *slog.Logger) {
	for _, err := range o.unreadable {
		logger.Error("cannot read a table's filter or index", "error", err)
	}
}

// obsoleteBytes estimates the disk space that e keeps from being freed. A put that
// is not far smaller than anything older gets zero, as its own size counts for enough.
func (o *otherRuns) obsoleteBytes(e *entry.Entry) (most int64) {
	if e.Kind != entry.Delete && 4*e.Size() >= o.largestEntry {
		return 0
	}
	// Where no one entry counts for much, a sample of the keys says enough.
	weight := int64(1)
	if o.largestEntry < sstable.BlockBytes && o.entries > minEntriesToSample {
		if weight = 16; filter.Hash(e.Key)>>16%uint64(weight) != 0 {
			return 0
		}
	}
	// The first table that admits the key may not have it, so ask them all.
	for t := range o.candidates(e.Key) {
		most = max(most, o.entryBytes(t, e.Key))
	}
	return weight * most
}

// entryBytes estimates the disk space that key takes if t holds it. The index
// knows only each block's average, which says little of a value that shares its
// block with far smaller ones. Where that can be, a sample of keys is read.
func (o *otherRuns) entryBytes(t *version.Table, key []byte) int64 {
	const sampleEvery = 64
	if o.unreadable[t] != nil {
		return t.Size / t.Entries
	}
	average, block, err := t.EntryBytes(key)
	o.note(t, err)
	if average == block || t.LargestEntry <= 4*(t.RawBytes/t.Entries) || filter.Hash(key)>>8%sampleEvery != 0 {
		return average
	}
	value, _, err := t.Get(nil, key, sstable.NewQuery(key))
	o.note(t, err)
	return average + sampleEvery*max(0, min(int64(len(value)), block)-average)
}

// obsoleteByCompression covers what obsoleteBytes leaves out: a table's own size
// counts for too little if it compresses far better than those that it may replace.
func (o *otherRuns) obsoleteByCompression(t *version.Table) int64 {
	var disk, raw int64
	for _, run := range o.Runs {
		for _, under := range run.Overlapping(t.Span()) {
			disk += under.Size
			raw += under.RawBytes
		}
	}
	// The ratio is capped because a tiny table is larger than its keys and values.
	if sizeAtTheirRatio := int64(float64(t.RawBytes) * min(1, float64(disk)/float64(raw+1))); sizeAtTheirRatio > 4*t.Size {
		return sizeAtTheirRatio
	}
	return 0
}
