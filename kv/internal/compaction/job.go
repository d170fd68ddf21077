package compaction

import (
	"bytes"
	"runtime"
	"slices"
	"sort"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/sstable"
)

// job merges a plan's input into new tables, and leaves out the versions that no
// reader can see. It belongs to one goroutine.
type job struct {
	*plan
	out       output
	readers   []entry.ReadPoint // oldest first
	runsAbove *otherRuns
	// ranges is the range tombstones that are durable once the job is. A later one may
	// yet be lost in a power cut, so it must not delete anything here.
	ranges   *entry.RangeTombstones
	fragment entry.RangeTombstone // of ranges, around the current key
	// clearsSeqs says that no sequence number is needed below the oldest reader's.
	clearsSeqs bool
}

// newJob must be called once the plan's input is fixed. Any later snapshot then sees
// the whole input, and needs only the newest versions.
func newJob(versions *version.Set, v *version.Version, p *plan) *job {
	older := v.Runs[v.NewerThan(p.to):]
	if len(older) > 0 && older[0].RunID == p.to {
		older = older[1:]
	}
	j := &job{plan: p, readers: versions.Readers(), runsAbove: newOtherRuns(p.above), ranges: v.Ranges()}
	j.out = output{versions: versions, older: newOtherRuns(older), tableBytes: p.tableBytes, zone: p.zone}
	j.out.placement = placement{tree: v.Runs, inputs: p.runs, removed: p.removed}
	durableSeq := v.FlushedSeq()
	for _, m := range p.memtables {
		j.ranges, durableSeq = j.ranges.Union(m.Ranges()), m.LastSeq()
	}
	// Even with none left, that keeps a salvage from applying tombstones that a crash left over.
	if v.Uses(sstable.FeatureRanges) {
		j.out.rangeSeq = durableSeq
	}
	j.fragment = j.ranges.Find(p.span.Low)
	// An entry without its number would look older than any range tombstone.
	j.clearsSeqs = len(older) == 0 && !slices.ContainsFunc(j.readers, func(r entry.ReadPoint) bool { return r.Ranges != nil })
	return j
}

// run returns the new tables, each synced. If it fails it leaves no file behind.
func (j *job) run() ([]*version.Table, error) {
	var input version.Iterator
	input.Reset(j.memtables, j.runs, version.Scan{Span: j.span})
	defer input.Close()
	defer j.runsAbove.logErrors(j.out.versions.Logger)
	return j.out.finish(j.copyVisible(&input.Merger))
}

// copyVisible keeps each version of a key that is the answer for some reader.
func (j *job) copyVisible(input *entry.Merger) error {
	var key []byte
	unanswered := 0 // how many readers, from the oldest, have no version of key yet
	written := false
	for count, e := 0, input.SeekGE(j.span.Low); e != nil && (j.span.Endless || string(e.Key) <= string(j.span.High)); count, e = count+1, input.Next() {
		if err := yield(j.out.versions, count, e); err != nil {
			return err
		}
		if count == 0 || !bytes.Equal(e.Key, key) {
			key = append(key[:0], e.Key...)
			unanswered, written = len(j.readers), false
			if len(j.above) > 0 && j.runsAbove.hides(key, j.readers[0]) {
				unanswered = 0
			}
			if !j.fragment.EndsAbove(key) {
				j.fragment = j.ranges.Find(key)
			}
		}
		if e.Seq < j.fragment.Seq {
			unanswered = min(unanswered, j.readersBefore(j.fragment.Seq))
		}
		tooOld := j.readersBefore(e.Seq)
		if tooOld >= unanswered {
			continue
		}
		unanswered = tooOld

		kept := *e
		// This is the earliest of the readers that get this version.
		if j.readers[tooOld].JudgeUnder(0, e) == entry.Deleted {
			if tooOld == 0 && !j.out.older.mayHaveValue(e.Key, j.rangeSeqBefore(e)) {
				continue // every reader finds the key deleted, and nothing older could show
			}
			kept = entry.Entry{Key: e.Key, Seq: e.Seq, Kind: entry.Delete} // an expired value is of no use
		}
		if tooOld == 0 && j.clearsSeqs {
			kept.Seq = 0 // nothing is older, and zero takes the least room
		}
		if err := j.out.add(&kept, !written); err != nil {
			return err
		}
		written = true
		if e.Seq < j.fragment.Seq { // it was kept for a snapshot, so the table still needs that tombstone
			properties := j.out.table.Properties()
			properties.RangeSeq = min(properties.RangeSeq, j.fragment.Seq-1)
		}
	}
	return input.Err()
}

// rangeSeqBefore returns the sequence number of the range tombstone over the current
// key, if that is older than e. Whoever sees e sees that too.
func (j *job) rangeSeqBefore(e *entry.Entry) uint64 {
	if j.fragment.Seq < e.Seq {
		return j.fragment.Seq
	}
	return 0
}

// yield is called for each entry of a long job, and ends it if the store is closing.
func yield(versions *version.Set, count int, e *entry.Entry) error {
	if count%1024 != 0 && e.Size() <= 64<<10 {
		return nil
	}
	runtime.Gosched() // or a writer could wait out this goroutine's whole time slice
	return versions.Writable()
}

// readersBefore returns how many readers do not see a write.
func (j *job) readersBefore(seq uint64) int {
	if len(j.readers) == 1 {
		return 0
	}
	return sort.Search(len(j.readers), func(i int) bool { return j.readers[i].Seq >= seq })
}
