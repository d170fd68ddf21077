package compaction

import (
	"bytes"
	"errors"
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/vfs"
)

// Files makes a job's tables.
type Files interface {
	// Create makes an empty table file.
	Create() (number uint64, file vfs.File, err error)
	// Open opens a finished one.
	Open(number uint64) (*levels.Table, error)
	// Remove deletes one that was not opened.
	Remove(number uint64)
}

// Job writes a stream of entries to new tables, leaving out those that no reader
// can see. A flush is a job whose level is 0.
type Job struct {
	Version   *levels.Version
	Replaces  []*levels.Table // the tables that the entries come from
	Level     int
	Snapshots []uint64 // ascending

	Policy filterblock.Policy
	Prefix filterblock.PrefixRule
	Cuts   Cuts
	Files  Files
	// Interrupted is asked now and then, and ends the job if it gives an error.
	Interrupted func() error

	below  Below
	tables []*levels.Table
	out    *output
}

// output is the table being written.
type output struct {
	*sstable.Writer
	number uint64
	file   vfs.File
	hides  int64
	limit  []byte // if not nil, the table ends before any key above it
}

// Run returns the new tables, each synced, though not their directory. If it
// fails it leaves no file behind.
func (j *Job) Run(entries entry.Iterator) ([]*levels.Table, error) {
	under := j.Level
	if under == 0 {
		under = -1 // a flush lands above the rest of level 0
	}
	j.below = NewBelow(j.Version, under)
	err := j.copyVisible(entries)
	if err == nil {
		err = j.finishTable()
	}
	if err == nil {
		return j.tables, nil
	}
	if j.out != nil {
		j.out.Abandon()
		err = errors.Join(err, j.out.file.Close())
		j.Files.Remove(j.out.number)
	}
	for _, t := range j.tables {
		t.Release()
	}
	return nil, err
}

// copyVisible keeps, of each key, the newest version that each snapshot sees and
// the newest of all. Versions between the same two snapshots form a stripe.
func (j *Job) copyVisible(entries entry.Iterator) error {
	var lastKey []byte
	lastStripe, count := -1, 0
	for e := entries.SeekGE(nil); e != nil; e = entries.Next() {
		if count++; count%1024 == 0 || e.Size() > 64<<10 {
			if err := j.Interrupted(); err != nil {
				return err
			}
		}
		stripe, _ := slices.BinarySearch(j.Snapshots, e.Seq)
		newKey := lastStripe < 0 || !bytes.Equal(e.Key, lastKey)
		if !newKey && stripe == lastStripe {
			continue
		}
		lastKey, lastStripe = append(lastKey[:0], e.Key...), stripe

		kept, hidden := *e, j.below.Hidden(e)
		if stripe == 0 && e.Kind == entry.Delete && hidden == 0 {
			continue // every reader sees this tombstone, and it has nothing to hide
		}
		if stripe == 0 && len(j.below.runs) == 0 {
			kept.Seq = 0 // nothing is older, and zero takes the least room
		}
		if err := j.add(&kept, newKey, hidden); err != nil {
			return err
		}
	}
	return entries.Err()
}

func (j *Job) add(e *entry.Entry, newKey bool, hidden int64) error {
	// A key's versions stay in one table, so that a level has one place to look.
	if j.out != nil && newKey && j.endsBefore(e.Key) {
		if err := j.finishTable(); err != nil {
			return err
		}
	}
	if j.out == nil {
		number, file, err := j.Files.Create()
		if err != nil {
			return err
		}
		j.out = &output{Writer: sstable.NewWriter(file, j.Policy, j.Prefix), number: number, file: file, limit: j.limitFrom(e.Key)}
	}
	if newKey {
		j.out.hides += hidden
	}
	return j.out.Add(e)
}

// endsBefore reports whether key belongs in a new table.
func (j *Job) endsBefore(key []byte) bool {
	p, span := j.out.Properties(), j.Cuts.Around
	return j.Cuts.Bytes > 0 && p.RawBytes >= j.Cuts.Bytes ||
		j.out.limit != nil && bytes.Compare(key, j.out.limit) > 0 ||
		span != nil && span.Side(key) != span.Side(p.Largest)
}

// limitFrom bounds how many tables on the next level a table that starts at key
// may span, and so the size of the compaction that will one day move it there.
func (j *Job) limitFrom(key []byte) []byte {
	const maxSpan = 3 * levelRatio
	if next := j.Version.Run(j.Level + 1); next != nil && j.Level > 0 {
		if ahead := next.Overlapping(levels.Span{Low: key, Endless: true}); len(ahead) > maxSpan {
			return ahead[maxSpan-1].Largest
		}
	}
	return nil
}

func (j *Job) finishTable() error {
	out := j.out
	if out == nil {
		return nil
	}
	if err := out.Finish(j.Policy.BitsFor(j.placement(out.Properties()))); err != nil {
		return err
	}
	if err := out.file.Sync(); err != nil {
		return err
	}
	j.out = nil
	var t *levels.Table
	err := out.file.Close()
	if err == nil {
		t, err = j.Files.Open(out.number)
	}
	if err != nil {
		j.Files.Remove(out.number)
		return err
	}
	t.Hides = max(out.hides, j.below.HiddenByCompression(t))
	j.tables = append(j.tables, t)
	return nil
}

// placement describes the tree around a new table, as it will be after the job.
func (j *Job) placement(p *sstable.Properties) filterblock.Placement {
	at := filterblock.Placement{Entries: p.Entries}
	count := func(t *levels.Table, sign int64) {
		at.StoreEntries += sign * t.Entries
		at.StoreFilterBytes += sign * t.Filter.Bytes
	}
	for t := range j.Version.Tables {
		count(t, +1)
	}
	for _, t := range j.tables {
		count(t, +1)
	}
	for _, t := range j.Replaces {
		count(t, -1)
	}
	for _, run := range j.Version.Runs {
		var rivals int64
		for _, t := range run.Overlapping(levels.Span{Low: p.Smallest, High: p.Largest}) {
			if !slices.Contains(j.Replaces, t) {
				n, err := t.EntriesBetween(p.Smallest, p.Largest)
				if err != nil {
					n = t.Entries // a worse estimate costs a few bits at most
				}
				rivals += n
			}
		}
		at.Rivals = append(at.Rivals, rivals)
	}
	return at
}
