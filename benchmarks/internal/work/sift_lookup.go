package work

import (
	"errors"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
	"github.com/siftkv/siftkv/kv"
)

// oneLookup is a work in which a new process opens the store for one lookup, as
// a command-line tool does. The process times itself, because starting this
// program, with all its engines, takes longer than what is measured.
type oneLookup struct {
	unflushed bool // leave half a memtable in the log, and open the store read-only so that it stays there
}

func (w oneLookup) run(s *session) error { return inNewProcesses{w.prepare, w.round}.run(s) }

func (w oneLookup) prepare(s *session) error {
	if w.unflushed {
		entries := engine.MemtableSize / 2 / (s.Dataset.KeySize() + s.Dataset.ValueSize)
		b := newBatcher(s.Dataset, s.cursor(shuffled, 0, 1))
		if err := b.write(s.store, min(entries, s.Dataset.Keys)); err != nil {
			return err
		}
	}
	return s.enter(closed)
}

func (w oneLookup) round(s *session) error {
	dir := s.configFor(copied).Dir
	var elapsed time.Duration
	peak, err := peakMemory(func() error {
		start := time.Now()
		err := w.lookUp(dir, s.Dataset)
		elapsed = time.Since(start)
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(
		s.reportValue(s.mainRow(), microseconds(elapsed)),
		s.reportValue(row{"-memory", s.work.Title + ", peak memory", "KiB"}, float64(peak)/1024),
	)
}

func (w oneLookup) lookUp(dir string, set dataset.Set) (err error) {
	db, err := kv.Open(dir, &kv.Options{ReadOnly: w.unflushed})
	if err != nil {
		return err
	}
	defer closing(db, &err)
	rank := dataset.Rank(set.Keys / 2)
	key := set.AppendKey(nil, rank)
	value, err := db.Get(key)
	if err != nil {
		return err
	}
	return set.Check(rank, key, value)
}
