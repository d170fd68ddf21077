package compaction

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/memtable"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/wal"
)

const (
	// Once this many bytes have come in order, the rest is written as it comes.
	streamAfterBytes = 1 << 20
	// An ingest that has made more runs than this merges them before it commits.
	maxIngestRuns = 8
	// With this many buffers being written at once, one's wait for the disk leaves no core idle.
	maxSpills = 2
	// An ingest's tables are written before its place among the other writes is known, so
	// it takes sequence numbers this far ahead, and the store jumps there when it commits.
	// If other writes get there first, it writes its tables again.
	seqHeadroom = 1 << 26
)

// Ingest is an external merge sort whose runs become runs of the tree. It is safe for
// concurrent use, and ends with Close.
type Ingest struct {
	scheduler *Scheduler
	closed    chan struct{}

	mu       sync.Mutex // held for each call, so that the store's Close can wait for it
	err      error      // fails every later call
	buffer   *memtable.Memtable
	unsorted bool       // some key has not been above the one before
	lastKey  []byte     // in the buffer, until then
	stream   *ingestRun // takes the entries in place of the buffer, while they come in order
	ranges   []entry.Range
	spills   []chan runResult // under way, oldest first
	runs     []*version.Run   // newest first
	seq      uint64           // of the range tombstones
	started  uint64           // how many runs have been begun; the nth has the number seq+n
}

// runResult is a finished run of an ingest, or why there is none.
type runResult struct {
	tables []*version.Table
	err    error
	buffer *memtable.Memtable // that it was written from, if any
}

// NewIngest starts an ingest, which Stop ends if its owner has not.
func (s *Scheduler) NewIngest() (*Ingest, error) {
	if err := s.versions.Writable(); err != nil {
		return nil, err
	}
	in := &Ingest{scheduler: s, closed: make(chan struct{}), buffer: memtable.New(0)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.versions.Closing() {
		return nil, version.ErrClosed
	}
	s.workers.Go(func() {
		select {
		case <-s.stop:
			in.Close()
		case <-in.closed:
		}
	})
	return in, nil
}

// Add takes a copy of a Put or a DeleteRange.
func (in *Ingest) Add(e *entry.Entry) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.err == nil {
		in.err = in.add(e)
	}
	return in.err
}

func (in *Ingest) add(e *entry.Entry) error {
	if e.Kind == entry.DeleteRange {
		in.ranges = append(in.ranges, e.RangeTombstone().Clone())
		return nil
	}
	if in.stream != nil {
		in.unsorted = bytes.Compare(e.Key, in.stream.table.Properties().Largest) <= 0
	} else if !in.unsorted {
		in.unsorted = in.lastKey != nil && bytes.Compare(e.Key, in.lastKey) <= 0
		in.lastKey = append(append(in.lastKey[:0], e.Key...), 0)[:len(e.Key)] // never nil
	}
	if in.stream != nil && (in.unsorted || in.stream.isTableFull()) {
		if err := in.endStream(); err != nil {
			return err
		}
		if !in.unsorted {
			in.stream = in.newRun()
		}
	}
	if in.stream != nil {
		return in.stream.add(e)
	}
	switch size, limit := in.buffer.AddUnindexed(e), in.scheduler.MemtableLimit(); {
	case !in.unsorted && size >= min(limit, streamAfterBytes):
		in.stream = in.newRun()
		return in.stream.addAll(in.takeBuffer(), nil)
	case size >= min(limit, 512<<20)*3/2:
		return in.spill()
	}
	return nil
}

func (in *Ingest) takeBuffer() []*version.Memtable {
	in.buffer.EndBatch()
	full := []*version.Memtable{{Memtable: in.buffer}}
	in.buffer = memtable.New(0)
	return full
}

// endStream finishes the stream's table in the background, while the next one fills.
func (in *Ingest) endStream() error {
	stream := in.stream
	if stream == nil {
		return nil
	}
	if err := in.awaitSpills(0); err != nil {
		return err
	}
	in.stream = nil
	in.startSpill(func() runResult { return stream.finishRun(nil) })
	return nil
}

// spill sorts and writes the buffer in the background, while the next one fills.
func (in *Ingest) spill() error {
	full := in.takeBuffer()
	if err := in.awaitSpills(maxSpills - 1); err != nil {
		return err
	}
	run := in.newRun()
	in.startSpill(func() runResult {
		result := run.finishRun(run.addAll(full, nil))
		result.buffer = full[0].Memtable
		return result
	})
	return nil
}

func (in *Ingest) startSpill(write func() runResult) {
	done := make(chan runResult, 1)
	in.spills = append(in.spills, done)
	go func() { done <- write() }()
}

// awaitSpills returns once no more than that many are under way.
func (in *Ingest) awaitSpills(left int) (err error) {
	for ; len(in.spills) > left; in.spills = in.spills[1:] {
		result := <-in.spills[0]
		if result.buffer != nil {
			in.buffer.Reuse(result.buffer)
		}
		err = cmp.Or(err, in.addRun(result))
	}
	return err
}

// Commit adds all the entries to the store in one edit. It calls alone to run that edit
// while nothing else is written, and while nobody holds a lock on keys in a range.
func (in *Ingest) Commit(alone func(entry.Range, func() error) error) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.err != nil {
		return in.err
	}
	s := in.scheduler
	// One at a time, so that no other can jump past the numbers that this one takes.
	s.ingestMu.Lock()
	defer s.ingestMu.Unlock()
	err := cmp.Or(in.endStream(), in.spill(), in.awaitSpills(0), s.versions.Writable())
	if err != nil || len(in.runs)+len(in.ranges) == 0 {
		return err
	}
	for headroom, done := uint64(seqHeadroom), false; !done && err == nil; headroom *= 4 {
		if len(in.runs) > maxIngestRuns || in.seq <= s.versions.LastSeq.Load() {
			err = in.merge(headroom)
		}
		// The new runs must be newer than all that memtables have. Each flush leaves less
		// for the next, and only the last holds up writers.
		for range 2 {
			if err == nil {
				err = s.Flush()
			}
		}
		if err == nil {
			err = alone(in.keyRange(), func() (err error) {
				done, err = in.install()
				return err
			})
		}
	}
	return wal.OrNoSpace(err)
}

// merge rewrites all the runs as one, with new sequence numbers.
func (in *Ingest) merge(headroom uint64) error {
	runs := in.runs
	in.runs, in.started = nil, 0
	in.seq = in.scheduler.versions.LastSeq.Load() + headroom
	defer in.discard(runs)
	run := in.newRun()
	return in.addRun(run.finishRun(run.addAll(nil, runs)))
}

func (in *Ingest) keyRange() entry.Range {
	ranges := slices.Clone(in.ranges)
	for _, run := range in.runs {
		ranges = append(ranges, run.Tables[0].Range(), run.Tables[len(run.Tables)-1].Range())
	}
	return entry.Hull(ranges)
}

// install reports false if other writes have taken the ingest's sequence numbers.
func (in *Ingest) install() (done bool, err error) {
	s := in.scheduler
	if err := s.Flush(); err != nil || in.seq <= s.versions.LastSeq.Load() {
		return false, err
	}
	if in.seq >= entry.Uncommitted/2 {
		return false, errors.New("the store has no sequence numbers left for an ingest")
	}
	edit := &manifest.Edit{FlushedSeq: in.seq + in.started}
	var created []*version.Table
	for _, run := range slices.Backward(in.runs) {
		edit.Added = append(edit.Added, version.Describe(version.RunID{Order: s.versions.NextNumber()}, run.Tables)...)
		created = append(created, run.Tables...)
	}
	for _, t := range created {
		edit.Requires = append(edit.Requires, t.Requires...)
	}
	var ranges *entry.RangeTombstones
	for _, r := range in.ranges {
		ranges = ranges.With(entry.RangeTombstone{Range: r, Seq: in.seq})
	}
	if ranges != nil {
		edit.Requires = append(edit.Requires, sstable.FeatureRanges)
	}
	in.runs = nil // the version set takes them over
	if err := s.versions.Apply(edit, created, version.Extras{Ranges: ranges}); err != nil {
		return false, err
	}
	s.FlushBytes.Add(diskBytes(created))
	s.compactor.signal()
	s.versions.Logger.Info("ingested", "tables", len(created), "bytes", diskBytes(created))
	return true, nil
}

// Close deletes whatever has not been committed. It may be called again.
func (in *Ingest) Close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.buffer == nil {
		return
	}
	_ = in.awaitSpills(0) // their tables go either way
	if in.stream != nil {
		in.stream.finishRun(version.ErrClosed) // which only discards it
	}
	in.discard(in.runs)
	in.err, in.buffer, in.runs = version.ErrClosed, nil, nil
	close(in.closed)
}

func (in *Ingest) discard(runs []*version.Run) {
	for _, run := range runs {
		in.scheduler.versions.Discard(run.Tables)
	}
}

// ingestRun writes one run of an ingest.
type ingestRun struct {
	output
	scheduler *Scheduler
	seq       uint64
	count     int
	spaceLeft int64 // to write before the disk is looked at again
}

func (in *Ingest) newRun() *ingestRun {
	s := in.scheduler
	in.seq = cmp.Or(in.seq, s.versions.LastSeq.Load()+seqHeadroom)
	out := output{versions: s.versions, older: newOtherRuns(nil), tableBytes: s.MemtableLimit(), rangeSeq: in.seq}
	out.placement.tree = slices.Concat(in.runs, s.versions.Current().Runs)
	in.started++
	return &ingestRun{output: out, scheduler: s, seq: in.seq + in.started}
}

// addRun makes the tables part of the newest run if they come after all its keys.
func (in *Ingest) addRun(run runResult) error {
	tables := run.tables
	if len(tables) == 0 {
		return run.err
	}
	if len(in.runs) > 0 && len(in.runs[0].Overlapping(version.Span{Low: tables[0].Smallest, Endless: true})) == 0 {
		tables = slices.Concat(in.runs[0].Tables, tables)
		in.runs = in.runs[1:]
	}
	in.runs = slices.Insert(in.runs, 0, version.NewRun(version.RunID{}, tables))
	return run.err
}

// finishRun takes the error, if any, of adding the entries.
func (r *ingestRun) finishRun(err error) runResult {
	tables, err := r.finish(err)
	return runResult{tables: tables, err: err}
}

// addAll adds the newest version of each key.
func (r *ingestRun) addAll(memtables []*version.Memtable, runs []*version.Run) error {
	var input version.Iterator
	input.Reset(memtables, runs, version.Scan{Span: version.Span{Endless: true}})
	defer input.Close()
	var key []byte
	for e := input.SeekGE(nil); e != nil; e = input.Next() {
		if r.count > 0 && bytes.Equal(e.Key, key) {
			continue
		}
		key = append(key[:0], e.Key...)
		if err := r.add(e); err != nil {
			return err
		}
	}
	return input.Err()
}

func (r *ingestRun) add(e *entry.Entry) error {
	if err := yield(r.versions, r.count, e); err != nil {
		return err
	}
	r.count++
	if r.spaceLeft -= e.Size(); r.spaceLeft < 0 {
		space := r.scheduler.measureSpace(r.versions.Current())
		if space.room < e.Size() {
			return ErrReserved
		}
		r.spaceLeft = min(space.room, space.tableBytes) / 2
	}
	numbered := *e
	numbered.Seq = r.seq
	return wal.OrNoSpace(r.output.add(&numbered, true))
}
