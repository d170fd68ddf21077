package crash

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/internal/faultfs"
	"github.com/siftkv/siftkv/kv"
)

var copyDir = filepath.FromSlash("/backups/copy")

// checkCopy checks the checkpoint. One that was not finished may
// refuse to open, but only for want of a manifest.
func (c *client) checkCopy(finished bool) error {
	names, _ := c.fs.List(copyDir) // the directory may be missing too
	db, err := kv.Open(copyDir, &kv.Options{FS: c.fs, ReadOnly: true})
	if err == nil {
		_, err = c.check(db, checkpointedBatches, checkpointedBatches)
		err = errors.Join(err, db.Verify(), db.Close())
	} else if !finished && !slices.Contains(names, "MANIFEST") && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, kv.ErrCorrupt)) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("the checkpoint: %w", err)
	}
	return nil
}

// checkpointedBatches is how many batches beforeCheckpoint writes.
const checkpointedBatches = 9

// beforeCheckpoint leaves data in tables and, for most seeds, in the memtable.
func (c *client) beforeCheckpoint() error {
	inMemtable := min(1, int(c.seed%3))
	return steps(c.open, c.writes(6), c.compact, c.writes(3-inMemtable), c.flush, c.writes(inMemtable))
}

func (c *client) checkpoint() error { return c.db.Checkpoint(copyDir) }

// withoutLinks makes Checkpoint copy its tables, as it must across devices.
type withoutLinks struct{ *faultfs.FS }

func (withoutLinks) Link(string, string) error { return errors.ErrUnsupported }

// crashCheckpoint crashes a checkpoint, and then the store's later work.
func (x *crasher) crashCheckpoint(c *client) error {
	if c.seed/2%2 == 0 {
		c.opts.FS = withoutLinks{c.fs}
	}
	crash := func(finished bool) func(*rand.Rand) error {
		return func(rng *rand.Rand) error {
			return x.cutPower(c, rng, func(next *client) error {
				return errors.Join(next.checkCopy(finished), recovers(next), c.afterKill().checkCopy(finished))
			})
		}
	}
	return c.run(c.beforeCheckpoint,
		func() error { return x.atEachStep(c, c.checkpoint, crash(false)) },
		func() error { return x.atEachStep(c, c.writes(1), crash(true)) },
		func() error { return x.atEachStep(c, c.compact, crash(true)) },
	)
}

func TestCrashDuringCheckpoint(t *testing.T) {
	t.Parallel()
	for seed := range uint64(scale(4, 24)) {
		x := &crasher{seed: seed}
		must(t, x.crashCheckpoint(newMixedClient(seed, seed%2 == 1)))
	}
}

func TestFailingCallsDuringCheckpoint(t *testing.T) {
	t.Parallel()
	for _, links := range []bool{true, false} {
		for i, forGood := range []bool{false, true} {
			// A short run fails each call in only one of the two ways.
			for nth, fired := 1+scale(i, 0), true; fired; nth += scale(2, 1) {
				c := newMixedClient(1, true)
				if !links {
					c.opts.FS = withoutLinks{c.fs}
				}
				f := &fault{nth: nth, forGood: forGood, match: func(faultfs.Call) bool {
					return strings.Contains(callSite(), "Checkpoint <")
				}}
				err := c.run(c.beforeCheckpoint, func() error { return c.failCheckpoint(f) }, c.writes(3), c.compact, c.read)
				if err != nil {
					t.Fatalf("links %v, %v: %v", links, f, err)
				}
				fired = f.fired()
			}
		}
	}
}

func (c *client) failCheckpoint(f *fault) error {
	c.fs.SetHook(f.hook)
	err := c.checkpoint()
	c.fs.SetHook(nil)
	if err != nil && !errors.Is(err, errInjected) {
		return fmt.Errorf("the error does not name the cause: %w", err)
	}
	if err != nil && !f.forGood {
		// It has cleared up after itself, so the same directory will do.
		err = c.checkpoint()
		if err != nil {
			return fmt.Errorf("the second try: %w", err)
		}
	}
	next := c.afterPowerCut(rand.New(rand.NewPCG(c.seed, uint64(f.nth))))
	return errors.Join(c.checkCopy(err == nil), next.checkCopy(err == nil))
}
