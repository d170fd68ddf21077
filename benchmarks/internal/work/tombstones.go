//go:build !released

package work

import (
	"errors"
	"fmt"
	"os"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
	"github.com/siftkv/siftkv/benchmarks/internal/result"
)

const maxTombstones = 10_000

// tombstoneCase is a copy of the loaded store, and where its range tombstones are.
type tombstoneCase struct {
	suffix, title   string
	delete, flushed bool

	dir    string
	store  engine.Store
	reader engine.Reader
	model  *model
}

// besideTombstones times the usual operations with no range tombstones and with many.
// Each covers one key, which is too little to be worth a compaction.
func besideTombstones(s *session) (err error) {
	count := min(maxTombstones, s.Dataset.Keys/10)
	cases := []*tombstoneCase{
		{title: "no range tombstones"},
		{suffix: "-memtable", title: fmt.Sprintf("%d in the memtable", count), delete: true},
		{suffix: "-flushed", title: fmt.Sprintf("%d flushed", count), delete: true, flushed: true},
	}
	var steps [][]step // for each case, one for each of usualOperations
	for _, c := range cases {
		defer closing(c, &err)
		if err := c.open(s, count); err != nil {
			return err
		}
		steps = append(steps, c.steps(s))
	}
	growHeap()
	for i, op := range usualOperations {
		if err := s.compareCases(op, cases, func(c int) step { return steps[c][i] }); err != nil {
			return err
		}
	}
	for _, c := range cases {
		err = errors.Join(err, c.model.checkAll(c.store))
	}
	// If compaction had dropped the flushed tombstones, their figures would mean nothing.
	if counter, ok := cases[len(cases)-1].store.(engine.TombstoneCounter); ok && err == nil {
		return s.reportValue(row{"-kept", "Flushed range tombstones still kept at the end", "count"}, float64(counter.RangeTombstones()))
	}
	return err
}

// compareCases lets the cases take turns, since the machine's speed drifts by more than they differ.
func (s *session) compareCases(op row, cases []*tombstoneCase, stepOf func(c int) step) (err error) {
	limit, caveat := 0, ""
	if op == putRow { // too few to flush the memtable
		limit = s.opsPerRound(min(s.Dataset.Keys, engine.MemtableSize/4/(s.Dataset.KeySize()+s.Dataset.ValueSize)))
		caveat = s.unsyncedCaveat()
	}
	times, costs := make([][]float64, len(cases)), make([][]float64, len(cases))
	for round := range s.Rounds + 1 {
		for c := range cases {
			ops, elapsed, err := s.round([]step{stepOf(c)}, limit)
			if err != nil {
				return err
			}
			if round > 0 { // the first warms up
				times[c] = append(times[c], float64(elapsed)/float64(ops))
				costs[c] = append(costs[c], 100*times[c][round-1]/times[0][round-1])
			}
		}
	}
	for i, c := range cases {
		timed := row{op.suffix + c.suffix, op.title + ", " + c.title, op.unit}
		err = errors.Join(err, s.reportRow(timed, engine.ReadOptions{}, result.Result{Value: quantile(times[i], 0.5), Rounds: times[i], Caveat: caveat}))
		if c.delete {
			err = errors.Join(err, s.reportValue(row{timed.suffix + "-cost", timed.title, "% of usual"}, quantile(costs[i], 0.5)))
		}
	}
	return err
}

// open copies the loaded store, gives it its tombstones, and fills its cache.
func (c *tombstoneCase) open(s *session, count int) (err error) {
	config := s.configFor(cached)
	config.Dir += "-tombstones" + c.suffix
	c.dir = config.Dir
	if err := s.copyLoaded(c.dir); err != nil {
		return err
	}
	if c.store, err = s.open(config); err != nil {
		return err
	}
	c.model = newModel(s.Dataset)
	slots := dataset.Set{Keys: count}
	for i := 0; c.delete && i < count; i++ {
		if _, err := c.model.deleteRange(c.store, slots.Scatter(i)*(s.Dataset.Keys/count), 1); err != nil {
			return err
		}
	}
	if c.flushed {
		if err := c.store.Settle(); err != nil {
			return err
		}
	}
	if c.reader, err = c.store.NewReader(engine.ReadOptions{}); err != nil {
		return err
	}
	return errors.Join(c.checkDeleted(), c.model.checkAll(c.store))
}

// Close closes and removes the copy.
func (c *tombstoneCase) Close() (err error) {
	if c.reader != nil {
		err = c.reader.Close()
	}
	if c.store != nil {
		err = errors.Join(err, c.store.Close())
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}

// checkDeleted looks up the keys that were loaded and have been deleted since.
func (c *tombstoneCase) checkDeleted() error {
	for i := range c.model.set.Keys {
		if rank := dataset.Rank(i); !c.model.has(rank) {
			key := c.model.set.AppendKey(nil, rank)
			if value, err := c.reader.Find(key); err != nil || value != nil {
				return errors.Join(err, fmt.Errorf("key %q: deleted, but not reported absent", key))
			}
		}
	}
	return nil
}

var (
	putRow = row{"-put", "Unsynced Put", "ns"}
	// The puts come last, as they change the store.
	usualOperations = []row{
		{"", "Present key", "ns"}, {"-absent", "Absent key", "ns"},
		{"-seek", "New iterator, seek and ten entries", "ns"}, {"-scan", "Full scan", "ns"}, putRow,
	}
)

// steps returns one for each of usualOperations.
func (c *tombstoneCase) steps(s *session) []step {
	m, set, drawn := c.model, s.Dataset, s.lists[uniform]()
	present := set.List(drawn.Len(), func(i int) int { return m.nextPresent(drawn.Rank(i)) }).Cursor(0)
	gaps := s.cursor(absent, 0, 1)
	return []step{
		find(set, c.reader, present),
		find(set, c.reader, gaps),
		func() (int, error) {
			key, rank := gaps.Next()
			return 1, m.scan(c.store, key, rank, seekEntries)
		},
		func() (int, error) { return set.Keys, m.checkAll(c.store) },
		func() (int, error) {
			key, rank := present.Next()
			return 1, m.put(c.store, key, rank)
		},
	}
}
