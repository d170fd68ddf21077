package work

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/engine"
	"github.com/siftkv/siftkv/benchmarks/internal/result"
)

// step makes one call to the engine, checks the answer, and returns how many operations that was.
type step func() (ops int, err error)

// measure times rounds in which each step is repeated by a goroutine of its
// own. A round lasts for RoundTime, or for limit operations if that is not
// zero. The figure is wall time over the operations of all goroutines.
func (s *session) measure(o engine.ReadOptions, steps []step, limit int) (r result.Result, err error) {
	// The first round is not counted: it lets buffers, pools and the heap reach their size.
	if _, _, err := s.round(steps, limit); err != nil {
		return r, err
	}
	before, err := readKernelCounts()
	if err != nil {
		return r, err
	}
	total := 0
	err = s.profile(o, func() error {
		for range s.Rounds {
			ops, elapsed, err := s.round(steps, limit)
			if err != nil {
				return err
			}
			total += ops
			r.Rounds = append(r.Rounds, float64(elapsed)/float64(ops))
		}
		return nil
	})
	if err != nil {
		return r, err
	}
	after, err := readKernelCounts()
	r.Value = quantile(r.Rounds, 0.5)
	r.ReadCalls = float64(after.readCalls-before.readCalls) / float64(total)
	r.ReadBytes = float64(after.readBytes-before.readBytes) / float64(total)
	r.DeviceBytes = float64(after.deviceBytes-before.deviceBytes) / float64(total)
	return r, err
}

// opsPerRound divides a number of operations among the rounds and the warm-up.
func (s *session) opsPerRound(total int) int { return max(1, total/(s.Rounds+1)) }

// timeAndReport is measure for works that have nothing to add to the result.
// Without a cache, the bytes read get a row too.
func (s *session) timeAndReport(o engine.ReadOptions, steps []step, limit int) error {
	r, err := s.measure(o, steps, limit)
	if err != nil {
		return err
	}
	if err := s.report(o, r); err != nil || s.state != uncached {
		return err
	}
	bytesRead := result.Result{Value: r.ReadBytes}
	if s.engine.MapsFiles {
		bytesRead.Caveat = "it maps its files, and those reads are not counted"
	}
	return s.reportRow(row{"-bytes", s.work.Title + ": bytes read", "bytes per key"}, o, bytesRead)
}

// timeRow measures one goroutine's step for one of a work's rows.
func (s *session) timeRow(row row, next step) error {
	r, err := s.measure(engine.ReadOptions{}, []step{next}, 0)
	if err != nil {
		return err
	}
	return s.reportRow(row, engine.ReadOptions{}, r)
}

func (s *session) round(steps []step, limit int) (ops int, elapsed time.Duration, err error) {
	if s.state == cold {
		if err := dropPageCache(s.config.Dir); err != nil {
			return 0, 0, err
		}
	}
	// A flag is far cheaper to consult than the clock.
	var stop atomic.Bool
	share := limit / len(steps)
	if limit == 0 {
		share = math.MaxInt
		defer time.AfterFunc(s.RoundTime, func() { stop.Store(true) }).Stop()
	}
	var wg sync.WaitGroup
	var total atomic.Int64
	errs := make([]error, len(steps))
	start := time.Now()
	for i, step := range steps {
		wg.Go(func() {
			done := 0
			for more := true; more; more = done < share && !stop.Load() {
				n, err := step()
				if err != nil {
					errs[i] = err
					return
				}
				done += n
			}
			total.Add(int64(done))
		})
	}
	wg.Wait()
	return int(total.Load()), time.Since(start), errors.Join(errs...)
}

// profile runs f, under the CPU profiler if the job asks for that.
func (s *session) profile(o engine.ReadOptions, f func() error) (err error) {
	if s.ProfileDir == "" {
		return f()
	}
	set := s.Dataset
	name := fmt.Sprintf("%s-%s-%s-%d-%d.prof", s.column(o), s.work.Name, set.Shape, set.Keys, set.ValueSize)
	file, err := os.Create(s.ProfileDir + "/" + name) // filepath.Join would remove "link/.."
	if err != nil {
		return err
	}
	defer closing(file, &err)
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return f()
}

// quantile returns the value that a share q of the values lie below, or the largest if q is 1.
func quantile(values []float64, q float64) float64 {
	i := min(int(q*float64(len(values))), len(values)-1)
	return slices.Sorted(slices.Values(values))[i]
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
