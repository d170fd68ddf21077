package work

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/engine"
	"github.com/siftkv/siftkv/kv"
)

func encodeCount(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func decodeCount(value []byte) uint64 {
	if value == nil {
		return 0
	}
	return binary.BigEndian.Uint64(value)
}

// increment is a function for Update that adds 1 to a counter.
func increment(old []byte) ([]byte, error) { return encodeCount(decodeCount(old) + 1), nil }

// updates is a work in which goroutines increment the same counter. If waking
// them is slow, the last of 10,000 may take minutes to return. So each round has
// a process of its own, which exits without waiting for them.
type updates struct{ goroutines int }

func (u updates) run(s *session) error { return inNewProcesses{round: u.round}.run(s) }

func (u updates) round(s *session) error {
	dir, err := os.MkdirTemp(s.Dir, "updates-")
	if err != nil {
		return err
	}
	db, err := kv.Open(dir, &kv.Options{NoSync: true})
	if err != nil {
		return err
	}
	var calls atomic.Uint64
	checkedIncrement := func(old []byte) ([]byte, error) {
		want := calls.Add(1) - 1
		if got := decodeCount(old); got != want {
			return nil, fmt.Errorf("the counter is %d after %d updates", got, want)
		}
		return increment(old)
	}
	key := []byte("counter")
	failed := make(chan error, u.goroutines)
	var started sync.WaitGroup
	started.Add(u.goroutines)
	for range u.goroutines {
		go func() {
			started.Done()
			for {
				if err := db.Update(key, checkedIncrement); err != nil {
					failed <- err
					return
				}
			}
		}()
	}
	// The clock starts when every goroutine contends, and after a warm-up.
	started.Wait()
	time.Sleep(s.RoundTime)
	return s.profile(engine.ReadOptions{}, func() error {
		start := time.Now()
		before := calls.Load()
		select {
		case err := <-failed:
			return err
		case <-time.After(busyRoundFactor * s.RoundTime):
			done := max(1, calls.Load()-before)
			return s.reportValue(s.mainRow(), float64(time.Since(start))/float64(done))
		}
	})
}

// putsBesideUpdates times Puts of one key while many goroutines each increment a counter of their own.
func putsBesideUpdates(s *session) error {
	const goroutines = 10_000
	keys := make([][]byte, goroutines)
	for i := range keys {
		keys[i] = fmt.Appendf(nil, "counter/%05d", i)
	}
	counts := make([]uint64, goroutines)
	unrelated := []byte("unrelated")
	return s.withEmptySift(0, func(db *kv.DB) error {
		stop := repeatInBackground(goroutines, func(i int) error {
			counts[i]++
			return db.Update(keys[i], increment)
		})
		// A starved Put returns only when the updates stop, so a timer stops them.
		stopped := make(chan error, 1)
		time.AfterFunc(s.probeTime(), func() { stopped <- stop() })
		var puts uint64
		latencies, err := s.probe(func() (time.Duration, error) {
			puts++
			start := time.Now()
			err := db.Put(unrelated, encodeCount(puts))
			return time.Since(start), err
		})
		if err := errors.Join(err, <-stopped, checkValue(db, unrelated, encodeCount(puts))); err != nil {
			return err
		}
		for i, key := range keys {
			if err := checkValue(db, key, encodeCount(counts[i])); err != nil {
				return err
			}
		}
		return errors.Join(
			s.reportValue(s.mainRow(), quantile(latencies, 0.5)),
			s.reportValue(row{"-max", "Put beside those updates, longest wait", "µs"}, quantile(latencies, 1)),
		)
	})
}
