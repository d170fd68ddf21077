package compaction

import (
	"bytes"
	"math"
	"slices"
	"time"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/keyindex"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/manifest"
)

// flushAll is flushFrozen for the active memtable too. The older ones go first, so
// that there is room for another.
func (s *Scheduler) flushAll() error {
	if err := s.flushFrozen(); err != nil {
		return err
	}
	if err := s.rotate(s.versions.Current().Active()); err != nil {
		return err
	}
	return s.flushFrozen()
}

// flushFrozen flushes the memtables that are frozen now, oldest first.
func (s *Scheduler) flushFrozen() error {
	if err := s.versions.Writable(); err != nil {
		return err
	}
	for _, m := range slices.Backward(s.versions.Current().Memtables) {
		if !m.Frozen.Load() {
			break
		}
		if err := s.flushOldest(); err != nil {
			return err
		}
		s.compactor.signal()
		_ = s.report(&s.flusher, nil) // a stalled writer need not wait for the next one
	}
	return nil
}

// flushOldest writes the oldest memtable to level 0, and drops it and its log.
func (s *Scheduler) flushOldest() error {
	start := time.Now()
	v, _, err := s.versions.Acquire()
	if err != nil {
		return err
	}
	defer v.Release()
	oldest, limit := v.Memtables[len(v.Memtables)-1], s.MemtableLimit()
	oldest.SortAll()
	tables, err := newJob(s.versions, v, &plan{
		memtables: []*version.Memtable{oldest}, span: version.Span{Endless: true},
		to: version.RunID{Order: math.MaxUint64}, tableBytes: limit, zone: commonPrefixZone(oldest),
	}).run()
	if err != nil {
		return err
	}
	edit := &manifest.Edit{FlushedSeq: oldest.LastSeq(), OldestLog: v.Memtables[len(v.Memtables)-2].LogNumber}
	if len(tables) > 0 {
		edit.Added = version.Describe(version.RunID{Order: tables[0].Number}, tables)
	}
	if err := s.versions.Apply(edit, tables, version.Extras{Ranges: oldest.Ranges()}); err != nil {
		return err
	}
	if log := oldest.Log(); log != nil {
		if err := log.Discard(); err != nil {
			s.versions.Logger.Warn("cannot close a flushed log", "error", err)
		}
	}
	if size := oldest.Size(); size >= max(limit/2, 1<<20) {
		s.flushPicosPerByte.Store(1000 * int64(time.Since(start)) / size)
	}
	s.Flushes.Add(1)
	s.FlushBytes.Add(diskBytes(tables))
	s.versions.Logger.Info("flushed", "bytes", diskBytes(tables), "took", time.Since(start), "backlog_bytes", s.Backlog.Load())
	return nil
}

// commonPrefixZone sets the prefix that most of a memtable's keys share apart from the
// rest. Otherwise one counter beside a stream of ascending keys would make every table
// overlap every other, and they would all have to be rewritten.
func commonPrefixZone(m *version.Memtable) func(key []byte) int {
	const samples = 32
	keys := m.Sample(samples)
	if len(keys) < samples/2 || m.Size() < 4<<10 {
		return nil
	}
	slices.SortFunc(keys, bytes.Compare)
	low, high := keys[len(keys)/8], keys[len(keys)-1-len(keys)/8]
	prefix := low[:keyindex.SharedPrefix(low, high)]
	return func(key []byte) int { return keyindex.SharedPrefix(prefix, key) }
}

// compact tells the picker how the store stands, calls pick, and carries out the
// step that it returns, if any.
func (s *Scheduler) compact(recentWrites uint64, pick func() (*plan, error)) (ran bool, err error) {
	if err := s.versions.Writable(); err != nil {
		return false, err
	}
	v, _, err := s.versions.Acquire()
	if err != nil {
		return false, err
	}
	defer v.Release()
	s.picker.Version = v
	s.picker.space = s.measureSpace(v)
	s.picker.runLimits = s.runLimits()
	s.picker.flushedBytes = s.FlushBytes.Load()
	s.picker.visits = s.reads().Visits
	s.picker.oldestReader = s.versions.Readers()[0]
	s.picker.recentWrites = recentWrites
	defer func() { s.picker.Version = nil }()

	p, err := pick()
	s.Backlog.Store(s.picker.backlog())
	switch {
	case p == nil || err != nil:
		return false, err
	case p.flush:
		return true, s.ask(&s.flusher, s.flushAll)
	case p.runs == nil && p.moves == nil && p.removed == nil:
		return true, nil
	}
	if err := s.compactTables(v, p); err != nil {
		s.picker.end(p.sweep) // the next one can take in newer runs, which may free space
		return false, err
	}
	return true, nil
}

// compactTables merges or moves a plan's tables, and publishes the result.
func (s *Scheduler) compactTables(v *version.Version, p *plan) (err error) {
	start := time.Now()
	var created []*version.Table
	if p.runs != nil {
		created, err = newJob(s.versions, v, p).run()
		if err != nil {
			return err
		}
	}
	edit, inputs, to := &manifest.Edit{Added: version.Describe(p.to, created)}, p.removed, p.to
	for _, move := range p.moves {
		edit.Added = append(edit.Added, version.Describe(move.to, move.tables)...)
		inputs = append(inputs, move.tables...)
		to = move.to
	}
	for _, t := range inputs {
		edit.Removed = append(edit.Removed, t.Number)
	}
	extras := version.Extras{MergedBelow: entry.RangeOf(p.span.High).End}
	for _, run := range p.runs {
		extras.Merged = append(extras.Merged, run.Tables...)
	}
	if err := s.versions.Apply(edit, created, extras); err != nil {
		return err
	}
	s.Compactions.Add(1)
	s.CompactionBytes.Add(diskBytes(created))
	s.versions.Logger.Info("compacted", "to_level", to.Level, "moved", p.moves != nil, "tables_in", len(inputs),
		"tables_out", len(edit.Added), "bytes", diskBytes(created), "took", time.Since(start), "backlog_bytes", s.Backlog.Load())
	return nil
}

func diskBytes(tables []*version.Table) (sum int64) {
	for _, t := range tables {
		sum += t.Size
	}
	return sum
}
