package work

import (
	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
)

// readBackKeys is how many of a writer's keys are looked up afterwards.
const readBackKeys = 10_000

// puts is a work that writes single keys, in random order.
type puts struct{ threads int }

func (p puts) run(s *session) error {
	steps, written := make([]step, p.threads), make([]int, p.threads)
	for i := range steps {
		keys, value := s.cursor(shuffled, i, p.threads), make([]byte, s.Dataset.ValueSize)
		steps[i] = func() (int, error) {
			key, rank := keys.Next()
			s.Dataset.FillValue(value, rank, key)
			written[i]++
			return 1, s.store.Put(key, value)
		}
	}
	limit := 0
	if !s.config.Sync {
		// Equal amounts, or a slow engine would be done before its first flush.
		entries := 2 * engine.MemtableSize / (s.Dataset.KeySize() + s.Dataset.ValueSize)
		limit = s.opsPerRound(min(entries, s.Dataset.Keys))
	}
	r, err := s.measure(engine.ReadOptions{}, steps, limit)
	if err != nil {
		return err
	}
	for i, n := range written {
		if err := s.findAll(s.store, engine.ReadOptions{}, s.cursor(shuffled, i, p.threads), min(n, readBackKeys)); err != nil {
			return err
		}
	}
	if !s.config.Sync {
		r.Caveat = s.unsyncedCaveat()
	}
	return s.report(engine.ReadOptions{}, r)
}

// cycleLogs writes a few memtables' worth. Pebble and RocksDB then reuse old
// log files, which are quicker to sync, as in any store that has run a while.
func (s *session) cycleLogs() error {
	const valueSize = 4096
	size := min(6*engine.MemtableSize, 16*s.Dataset.Bytes()) // a trial on a tiny dataset stays quick
	filler := dataset.Set{Shape: dataset.Counter, Keys: int(size/valueSize) + 1, ValueSize: valueSize}
	if err := newBatcher(filler, filler.Sorted().Cursor(0)).write(s.store, filler.Keys); err != nil {
		return err
	}
	return s.store.Settle()
}
