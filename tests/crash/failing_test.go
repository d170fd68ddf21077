package crash

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/internal/faultfs"
	"github.com/siftkv/siftkv/kv"
)

// The failures that need no report: an estimate that falls back to the safe
// answer, a hint, and closing a file that was only read.
var silentSites = []string{"mayHaveValue <", "obsoleteBytes <", "bitsPerKey <", "bytesBetween <", "Load < finishTable <", "Advise <", "release < ReadAt <", "release < Size <", "release < evict <"}

func isSilent(site string) bool {
	return slices.ContainsFunc(silentSites, func(part string) bool { return strings.Contains(site, part) })
}

// survive runs work under a fault, and then checks all that is promised after one.
func (c *client) survive(f *fault, work func() error) error {
	var log faultLog
	c.opts.Logger = log.logger()
	c.fs.SetHook(f.hook)
	errs := []error{work()}
	wasOpen := c.db != nil
	if wasOpen {
		err := c.read()
		hitsReads := f.fired() && (f.first.Kind == faultfs.Read || f.first.Kind == faultfs.Open || f.forGood && f.match(faultfs.Call{Kind: faultfs.Read}))
		if err != nil && !hitsReads {
			return errors.Join(fmt.Errorf("reads do not go on: %w", err), c.close())
		}
		errs = append(errs, err, c.writeNext(), c.sync(), c.close())
	}
	c.fs.SetHook(nil)
	// Only a store that cannot delete files, or has stopped, may leave some to the next Open.
	if wasOpen && f.first.Kind != faultfs.Remove && errs[len(errs)-1] == nil {
		if err := c.checkFiles(); err != nil {
			return err
		}
	}
	for _, err := range errs {
		if err != nil && (!errors.Is(err, errInjected) || errors.Is(err, kv.ErrCorrupt)) {
			return fmt.Errorf("the error does not name the cause: %w", err)
		}
	}
	if f.fired() && cmp.Or(errs...) == nil && log.lines.Load() == 0 && !isSilent(f.site) {
		return errors.New("the failure was swallowed")
	}
	// After a failed sync the cache still shows what the disk has lost, so a
	// store that trusts it comes to grief only at a later power cut.
	rng := rand.New(rand.NewPCG(c.seed, uint64(f.nth)))
	cut := func() error { return recovers(c.afterPowerCut(rng)) }
	return steps(c.fs.Misuse, cut, c.carryOn, cut)
}

// failInTurn fails every stride-th call of one kind that work makes, and returns how many runs that took.
func failInTurn(t *testing.T, kind faultfs.Kind, stride int, work func(*client) error) (runs int) {
	for variant := range 4 {
		noSync, forGood := variant&1 != 0, variant&2 != 0
		for nth, fired := 1+variant*stride/4, true; fired; nth += stride {
			c, f := newMixedClient(uint64(1+nth/stride%2), noSync), &fault{match: ofKind(kind), nth: nth, forGood: forGood}
			c.opts.CacheSize, c.opts.MaxOpenFiles = 1, 16 // so that reads reach the files, and reopen them
			if err := c.survive(f, func() error { return work(c) }); err != nil {
				t.Fatalf("NoSync %v, %v: %v", noSync, f, err)
			}
			if fired = f.fired(); fired {
				runs++
			}
		}
	}
	return runs
}

// The kinds of call that an open store makes, each with the stride for a short run.
var strides = map[faultfs.Kind]int{
	faultfs.Read: 48, faultfs.Write: 16, faultfs.Sync: 16, faultfs.SyncDir: 8, faultfs.Create: 12, faultfs.Rename: 1,
	faultfs.Open: 48, faultfs.Size: 48, faultfs.Truncate: 16, faultfs.Close: 48, faultfs.Remove: 16,
	faultfs.List: 1, faultfs.Lock: 1, faultfs.Mkdir: 1,
}

func TestFailingCalls(t *testing.T) {
	t.Parallel()
	for kind, stride := range strides {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			runs := failInTurn(t, kind, scale(stride, 1), (*client).workload)
			if t.Logf("%d failed calls", runs); runs == 0 {
				t.Error("the workload makes no such call")
			}
		})
	}
}

// The rarer paths get every failure in a short run too.
func TestFailingCallsInOpenAndClose(t *testing.T) {
	t.Parallel()
	for kind := range strides {
		failInTurn(t, kind, 1, func(c *client) error {
			return steps(c.open, c.writes(1), c.close, c.open, c.writes(1), c.close)
		})
	}
}

func TestFailingCallsInRecovery(t *testing.T) {
	t.Parallel()
	first := newMixedClient(1, true)
	var killed *client
	must(t, first.run(first.open, first.writes(4), first.flush, first.sync, first.writes(1), func() error {
		killed = first.afterKill()
		return nil
	}))
	for _, forGood := range []bool{false, true} {
		for nth, fired := 1, true; fired; nth++ {
			c, f := killed.afterKill(), &fault{nth: nth, forGood: forGood}
			f.match = func(faultfs.Call) bool { return strings.HasSuffix(callSite(), "Open <") }
			if err := c.survive(f, c.open); err != nil {
				t.Fatalf("%v: %v", f, err)
			}
			fired = f.fired()
		}
	}
}
