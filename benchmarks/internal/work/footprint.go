package work

import (
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/engine"
	"github.com/siftkv/siftkv/benchmarks/internal/result"
)

// absentLookups leaves a sampling error of 3% at two unnecessary reads per 1,000.
const absentLookups = 500_000

func (s *session) reportPerKey(total int64) error {
	return s.report(engine.ReadOptions{}, result.Result{Value: float64(total) / float64(s.Dataset.Keys)})
}

func diskUse(s *session) error {
	// Opening the store once more lets it delete the logs that the load left.
	if _, err := s.reopen(); err != nil {
		return err
	}
	total, err := directorySize(s.configFor(smallCache).Dir)
	if err != nil {
		return err
	}
	return s.reportPerKey(total)
}

func directorySize(dir string) (total int64, err error) {
	err = eachFile(dir, func(f *os.File) error {
		info, err := f.Stat()
		if err == nil {
			total += info.Size()
		}
		return err
	})
	return total, err
}

func openTime(s *session) error {
	var r result.Result
	for range s.Rounds {
		elapsed, err := s.reopen()
		if err != nil {
			return err
		}
		r.Rounds = append(r.Rounds, microseconds(elapsed))
	}
	r.Value = quantile(r.Rounds, 0.5)
	return s.report(engine.ReadOptions{}, r)
}

// reopen times opening the loaded store and one lookup, so that deferring work gains nothing.
func (s *session) reopen() (time.Duration, error) {
	c := s.configFor(smallCache)
	if err := s.ensureLoaded(c); err != nil {
		return 0, err
	}
	keys := s.cursor(uniform, 0, 1)
	runtime.GC()
	start := time.Now()
	store, err := s.engine.Open(c)
	if err != nil {
		return 0, err
	}
	err = s.findAll(store, engine.ReadOptions{}, keys, 1)
	return time.Since(start), errors.Join(err, store.Close())
}

// touchedCounts returns the engine's counts once every table has been used.
// They are zero if it keeps none.
func (s *session) touchedCounts() (engine.Counts, error) {
	counter, ok := s.store.(engine.Counter)
	if !ok {
		return engine.Counts{}, nil
	}
	if err := s.touch(spreadLookups / 10); err != nil {
		return engine.Counts{}, err
	}
	return counter.Counts()
}

func countedMemory(s *session) error {
	counts, err := s.touchedCounts()
	if err != nil || counts.IndexBytes == 0 {
		return err
	}
	return s.reportPerKey(counts.FilterBytes + counts.IndexBytes)
}

// heapMemory checks countedMemory against Go's own accounts. It starts from a
// store that has just been opened, which has its memtable and little else.
func heapMemory(s *session) error {
	if err := s.enter(closed); err != nil {
		return err
	}
	if err := s.enter(counting); err != nil {
		return err
	}
	before := liveHeap()
	counts, err := s.touchedCounts()
	if err != nil || counts.IndexBytes == 0 {
		return err
	}
	return s.reportPerKey(liveHeap() - before - counts.CacheBytes)
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // a sync.Pool takes two to empty
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func filterBits(s *session) error {
	counts, err := s.touchedCounts()
	if err != nil || counts.FilterBytes == 0 {
		return err
	}
	return s.reportPerKey(8 * counts.FilterBytes)
}

// unnecessaryReads counts the blocks that filters let absent keys reach, cached or not.
func unnecessaryReads(s *session) error {
	counter, ok := s.store.(engine.Counter)
	if !ok {
		return nil
	}
	before, err := counter.Counts()
	if err != nil {
		return err
	}
	o := engine.ReadOptions{Seek: s.engine.Seeks}
	n := min(absentLookups, s.lists[absent]().Len())
	if err := s.findAll(s.store, o, s.lists[absent]().Cursor(0), n); err != nil {
		return err
	}
	after, err := counter.Counts()
	if err != nil {
		return err
	}
	return s.report(o, result.Result{Value: 1000 * float64(after.FalsePositives-before.FalsePositives) / float64(n)})
}
