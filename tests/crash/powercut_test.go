package crash

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/siftkv/siftkv/internal/faultfs"
)

// crasher crashes a copy of a client's file system before each of its I/O steps.
// The seed fixes the writes and each step's damage; the order of the steps also
// depends on how the store's goroutines are scheduled.
type crasher struct {
	seed uint64
	// At one step in this many, recovery is itself crashed at each of its steps.
	nestEvery uint64
	// omit, if set, picks the syncs to leave out.
	omit func(faultfs.Call) bool
	// cutsHere, if set, says how many different power cuts a step gets, in place of one.
	cutsHere func() int

	steps                   atomic.Uint64
	cuts, recoveries, kills atomic.Int64 // recoveries are the cuts that followed another crash
	failure                 atomic.Pointer[error]
}

const noCrash = "with no crash"

func (x *crasher) fail(what string, err error) {
	if err != nil {
		err = fmt.Errorf("seed %d: %s: %w", x.seed, what, err)
		x.failure.CompareAndSwap(nil, &err)
	}
}

func (x *crasher) err() error {
	if err := x.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// atEachStep runs work, and calls crash before each of its steps and after the last.
func (x *crasher) atEachStep(c *client, work func() error, crash func(*rand.Rand) error) error {
	try := func(call faultfs.Call) {
		if x.err() == nil {
			if err := crash(rand.New(rand.NewPCG(x.seed, x.steps.Add(1)))); err != nil {
				x.fail(fmt.Sprintf("crash before %s %s in %s", call.Kind, call.Name, callSite()), err)
			}
		}
	}
	c.fs.SetHook(func(call faultfs.Call) error {
		if call.Kind.Changes() {
			try(call)
		}
		if x.omit != nil && (call.Kind == faultfs.Sync || call.Kind == faultfs.SyncDir) && x.omit(call) {
			return faultfs.ErrSkip
		}
		return nil
	})
	x.fail(noCrash, work())
	try(faultfs.Call{Kind: "the end"})
	return x.err()
}

// cutPower cuts the power now, and checks what is left.
func (x *crasher) cutPower(c *client, rng *rand.Rand, check func(*client) error) (err error) {
	count := 1
	if x.cutsHere != nil {
		count = x.cutsHere()
	}
	for ; count > 0 && err == nil; count-- {
		x.cuts.Add(1)
		err = check(c.afterPowerCut(rng))
	}
	return err
}

func recovers(c *client) error {
	if err := c.run(c.open); err != nil {
		return err
	}
	return c.checkFiles()
}

// crashRecovery cuts the power at each step of what c does after a crash.
func (x *crasher) crashRecovery(c *client) error {
	return x.atEachStep(c, c.carryOn, func(rng *rand.Rand) error {
		if x.recoveries.Add(1)%4 != 0 { // checkFiles would take a fifth of the time
			return x.cutPower(c, rng, func(c *client) error { return c.run(c.open) })
		}
		return x.cutPower(c, rng, recovers)
	})
}

func (x *crasher) kill(c *client) error {
	x.kills.Add(1)
	return x.crashRecovery(c.afterKill())
}

// crashWorkload is the main scenario.
func (x *crasher) crashWorkload(c *client) error {
	return x.atEachStep(c, func() error { return c.run(c.workload) }, func(rng *rand.Rand) error {
		if err := x.cutPower(c, rng, recovers); err != nil || x.nestEvery == 0 {
			return err
		}
		switch rng.Uint64N(2 * x.nestEvery) {
		case 0:
			return x.crashRecovery(c.afterPowerCut(rng))
		case 1:
			return x.kill(c)
		}
		return recovers(c.afterKill())
	})
}

// killOpenAndClose follows a kill at every step of the rarer paths: creation,
// a clean close and the reopening after it.
func (x *crasher) killOpenAndClose(c *client) error {
	work := func() error { return c.run(c.open, c.close, c.open, c.writes(1)) }
	return x.atEachStep(c, work, func(*rand.Rand) error { return x.kill(c) })
}

var (
	crashPoints = flag.Int64("crash-points", int64(scale(1, 1_000_000)), "start no more workloads after this many power cuts")
	firstSeed   = flag.Int64("first-seed", 1, "the seed of the first workload")
)

func TestPowerCutAtEveryStep(t *testing.T) {
	t.Parallel()
	var seeds, cuts, recoveries, kills atomic.Int64
	var workers sync.WaitGroup
	seeds.Store(*firstSeed - 1)
	for range max(2, runtime.GOMAXPROCS(0)*scale(0, 1)) {
		workers.Go(func() {
			for done := false; !done && !t.Failed(); done = cuts.Load() >= *crashPoints {
				x := &crasher{seed: uint64(seeds.Add(1)), nestEvery: uint64(scale(80, 20))}
				c := newClient(x.seed, x.seed%2 == 0)
				c.mixed, c.large = x.seed%7 != 0, x.seed%3 == 0
				if err := x.crashWorkload(c); err != nil {
					t.Error(err)
				}
				cuts.Add(x.cuts.Load())
				recoveries.Add(x.recoveries.Load())
				kills.Add(x.kills.Load())
			}
		})
	}
	workers.Wait()
	t.Logf("%d crash points in %d workloads; %d came after an earlier power cut or one of %d simulated kills",
		cuts.Load(), seeds.Load()-*firstSeed+1, recoveries.Load(), kills.Load())
}

func TestPowerCutWhileHiddenValuesAreFreed(t *testing.T) {
	t.Parallel()
	for seed := range uint64(scale(1, 20)) {
		x, c := &crasher{seed: seed}, newClient(seed, seed%2 == 0)
		c.large = true
		work := func() error { return c.run(c.freeHiddenValues) }
		must(t, x.atEachStep(c, work, func(rng *rand.Rand) error { return x.cutPower(c, rng, recovers) }))
	}
}

func TestPowerCutAfterKillInOpenOrClose(t *testing.T) {
	t.Parallel()
	for seed := range uint64(scale(2, 10)) {
		x := &crasher{seed: seed}
		must(t, x.killOpenAndClose(newClient(seed, seed%2 == 1)))
	}
}

func TestWorkloadReachesEveryPath(t *testing.T) {
	for seed := range uint64(4) {
		c := newMixedClient(seed, seed%2 == 1)
		var mu sync.Mutex
		var sites strings.Builder
		c.fs.SetHook(func(call faultfs.Call) error {
			mu.Lock()
			defer mu.Unlock()
			fmt.Fprintln(&sites, call.Kind, callSite())
			return nil
		})
		must(t, c.run(c.workload))
		for _, path := range []string{
			"createLog < AddLog", "flushOldest", "run < compactTables", "rename rewrite < Append", "Resume < OpenLog",
			"Apply < Require", "writeRangeTable", "Apply < install", "Transact",
		} {
			if !strings.Contains(sites.String(), path) {
				t.Errorf("seed %d never reaches %q", seed, path)
			}
		}
	}
}
