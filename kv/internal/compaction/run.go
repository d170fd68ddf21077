package compaction

import (
	"slices"
	"time"

	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/manifest"
)

// flushAll is flushFrozen for the newest memtable too. The older ones go first, so
// that there is room for another.
func (s *Scheduler) flushAll() error {
	if err := s.flushFrozen(); err != nil {
		return err
	}
	if err := s.rotate(); err != nil {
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
	v, err := s.versions.Acquire()
	if err != nil {
		return err
	}
	defer v.Release()
	last := len(v.Memtables) - 1
	tables, err := newJob(s.versions, v, &plan{memtables: v.Memtables[last:]}).run()
	if err != nil {
		return err
	}
	edit := &manifest.Edit{
		Added:      version.Describe(0, tables),
		FlushedSeq: v.Memtables[last].LastSeq(),
		OldestLog:  v.Memtables[last-1].LogNumber,
	}
	if err := s.versions.Apply(edit, tables); err != nil {
		return err
	}
	s.Flushes.Add(1)
	s.FlushBytes.Add(diskBytes(tables))
	s.versions.Logger.Info("flushed", "bytes", diskBytes(tables), "took", time.Since(start))
	return nil
}

// compact carries out what pick chooses from the current version, if anything.
func (s *Scheduler) compact(pick func() *plan) (ran bool, err error) {
	if err := s.versions.Writable(); err != nil {
		return false, err
	}
	v, err := s.versions.Acquire()
	if err != nil {
		return false, err
	}
	defer v.Release()
	s.picker.Version = v
	s.picker.oldestReader = s.versions.Snapshots.Readers()[0]
	defer func() { s.picker.Version = nil }()
	switch p := pick(); {
	case p == nil:
		return false, nil
	case p.flush:
		return true, s.ask(&s.flusher, s.flushAll)
	default:
		return true, s.compactTables(v, p)
	}
}

// compactTables replaces a plan's input tables with their merged contents.
func (s *Scheduler) compactTables(v *version.Version, p *plan) (err error) {
	start, inputs := time.Now(), p.tables()
	outputs, created := inputs, []*version.Table(nil)
	if !p.trivialMove {
		created, err = newJob(s.versions, v, p).run()
		if err != nil {
			return err
		}
		outputs = created
	}
	edit := &manifest.Edit{Added: version.Describe(p.level, outputs)}
	for _, t := range inputs {
		edit.Removed = append(edit.Removed, t.Number)
	}
	if err := s.versions.Apply(edit, created); err != nil {
		return err
	}
	s.Compactions.Add(1)
	s.CompactionBytes.Add(diskBytes(created))
	s.versions.Logger.Info("compacted", "to_level", p.level, "moved", p.trivialMove, "tables_in", len(inputs),
		"tables_out", len(outputs), "bytes", diskBytes(outputs), "took", time.Since(start))
	return nil
}

func diskBytes(tables []*version.Table) (sum int64) {
	for _, t := range tables {
		sum += t.Size
	}
	return sum
}
