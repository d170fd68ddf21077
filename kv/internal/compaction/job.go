package compaction

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"sort"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/vfs"
)

// job merges a plan's input into new tables, and leaves out the versions that no
// reader can see. It belongs to one goroutine.
type job struct {
	*plan
	versions *version.Set
	tree     *version.Version
	readers  []entry.ReadPoint // oldest first
	older    *olderRuns

	finished []*version.Table
	out      *output
}

// output is the table being written.
type output struct {
	*sstable.Writer
	number        uint64
	file          vfs.File
	obsoleteBytes int64
	zone          int
}

// newJob must be called once the input is fixed: any later snapshot then sees all
// of it, and needs only the newest versions.
func newJob(versions *version.Set, v *version.Version, p *plan) *job {
	older := v.Runs[v.NewerThan(p.to):]
	if len(older) > 0 && older[0].RunID == p.to {
		older = older[1:]
	}
	return &job{plan: p, versions: versions, tree: v, readers: versions.Snapshots.Readers(), older: newOlderRuns(older)}
}

// run returns the new tables, each synced. If it fails it leaves no file behind.
func (j *job) run() ([]*version.Table, error) {
	var input version.Iterator
	input.Reset(j.memtables, j.runs, version.Scan{Span: j.span})
	defer input.Close()
	err := j.copyVisible(&input.Merger)
	if err == nil {
		err = j.finishTable()
	}
	for _, unreadable := range j.older.unreadable {
		j.versions.Logger.Error("cannot read a table's filter or index", "error", unreadable)
	}
	if err == nil {
		return j.finished, nil
	}
	if j.out != nil {
		j.out.Abandon()
		err = errors.Join(err, j.out.file.Close())
		j.versions.DiscardFile(manifest.FileName(j.out.number, manifest.TableExt))
	}
	j.versions.Discard(j.finished)
	return nil, err
}

// copyVisible keeps each version of a key that is the answer for some reader.
func (j *job) copyVisible(input *entry.Merger) error {
	var key []byte
	unanswered := 0 // how many readers, from the oldest, have no version of key yet
	for count, e := 0, input.SeekGE(j.span.Low); e != nil && (j.span.Endless || string(e.Key) <= string(j.span.High)); count, e = count+1, input.Next() {
		if count%1024 == 0 || e.Size() > 64<<10 {
			runtime.Gosched() // or a writer could wait out this goroutine's whole time slice
			if err := j.versions.Writable(); err != nil {
				return err
			}
		}
		newKey := count == 0 || !bytes.Equal(e.Key, key)
		if newKey {
			key = append(key[:0], e.Key...)
			unanswered = len(j.readers)
		}
		tooOld := j.readersTooOldFor(e)
		if tooOld >= unanswered {
			continue
		}
		unanswered = tooOld

		kept := *e
		if tooOld == 0 && j.readers[0].Judge(e) == entry.Deleted && !j.older.mayHold(e.Key) {
			continue // every reader sees this tombstone, and it has nothing left to delete
		}
		if tooOld == 0 && len(j.older.Runs) == 0 {
			kept.Seq = 0 // nothing is older, and zero takes the least room
		}
		if err := j.add(&kept, newKey); err != nil {
			return err
		}
	}
	return input.Err()
}

func (j *job) readersTooOldFor(e *entry.Entry) int {
	if len(j.readers) == 1 {
		return 0
	}
	return sort.Search(len(j.readers), func(i int) bool { return j.readers[i].Judge(e) != entry.TooNew })
}

func (j *job) add(e *entry.Entry, newKey bool) error {
	// A key's versions stay in one table, so that a run has one place to look.
	if j.out != nil && newKey && (j.out.Properties().RawBytes >= j.tableBytes || j.zoneOf(e.Key) != j.out.zone) {
		if err := j.finishTable(); err != nil {
			return err
		}
	}
	if j.out == nil {
		number, file, err := j.versions.CreateTable()
		if err != nil {
			return err
		}
		settings := j.versions.Settings
		w := sstable.NewWriter(file, sstable.WriterOptions{
			Filter: settings.Filter, Prefix: settings.Prefix, Compression: settings.Compression, BitsPerKey: j.bitsPerKey,
		})
		j.out = &output{Writer: w, number: number, file: file, zone: j.zoneOf(e.Key)}
	}
	if newKey {
		j.out.obsoleteBytes += j.older.obsoleteBytes(e)
	}
	return j.out.Add(e)
}

func (j *job) zoneOf(key []byte) int {
	if j.zone == nil {
		return 0
	}
	return j.zone(key)
}

func (j *job) finishTable() error {
	out := j.out
	if out == nil {
		return nil
	}
	if err := out.Finish(); err != nil {
		return err
	}
	if err := out.file.Sync(); err != nil {
		return err
	}
	j.out = nil
	var t *version.Table
	err := out.file.Close()
	if err == nil {
		t, err = j.versions.OpenTable(out.number)
	}
	if err != nil {
		j.versions.DiscardFile(manifest.FileName(out.number, manifest.TableExt))
		return err
	}
	j.older.note(t, t.Load())
	t.ObsoleteBytes = max(out.obsoleteBytes, j.older.obsoleteByCompression(t))
	j.finished = append(j.finished, t)
	return nil
}

// bitsPerKey sizes a new table's filter for the tree as it will be after the job.
func (j *job) bitsPerKey(p *sstable.Properties) float64 {
	at := filterblock.Placement{Entries: p.Entries}
	count := func(tables []*version.Table, sign int64) {
		for _, t := range tables {
			at.StoreEntries += sign * t.Entries
			at.StoreFilterBytes += sign * t.Filter.Bytes
		}
	}
	count(j.finished, +1)
	count(j.removed, -1)
	for _, run := range j.tree.Runs {
		count(run.Tables, +1)
		if slices.ContainsFunc(j.runs, func(input *version.Run) bool { return input.RunID == run.RunID }) {
			continue
		}
		var overlapping int64
		for _, t := range run.Overlapping(version.Span{Low: p.Smallest, High: p.Largest}) {
			entries, err := t.EntriesBetween(p.Smallest, p.Largest)
			j.older.note(t, err)
			overlapping += entries
		}
		at.OtherRuns = append(at.OtherRuns, overlapping)
	}
	return j.versions.Settings.Filter.BitsFor(at)
}
