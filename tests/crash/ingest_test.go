package crash

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/internal/faultfs"
	"github.com/siftkv/siftkv/kv"
)

const batchesBeforeIngest = 4

// newIngestClient will ingest that many keys after beforeIngest. Fewer than 10 come in order,
// and 40 make so many runs that it merges them.
func newIngestClient(seed uint64, keys int) *client {
	c, rng := newMixedClient(seed, seed%2 == 1), rand.New(rand.NewPCG(seed, 0))
	ingest := &c.first(batchesBeforeIngest + 1)[batchesBeforeIngest]
	ingest.changes = []change{{deleted: &kv.Range{Start: []byte("n")}}, {deleted: &kv.Range{End: []byte("g")}}}
	for i := range keys {
		ingest.changes = append(ingest.changes, randomChange(rng, 500))
		if keys < 10 {
			ingest.changes[2+i].key = fmt.Sprint("c", i)
		}
	}
	if c.ingestsAlone() {
		ingest.changes = ingest.changes[2:]
	}
	ingest.changes = append(ingest.changes, change{key: fmt.Sprintf("%s%06d", marker, batchesBeforeIngest), value: "x"})
	return c
}

// ingestsAlone means with nothing to flush and no range to delete, either of which would
// sync the directory for the ingest.
func (c *client) ingestsAlone() bool { return c.seed%3 == 2 }

func (c *client) beforeIngest() error {
	if c.ingestsAlone() {
		return steps(c.open, c.writes(batchesBeforeIngest), c.compact)
	}
	return steps(c.open, c.writes(batchesBeforeIngest-1), c.compact, c.writes(1))
}

// crashIngest crashes an ingest and the write after it.
func (x *crasher) crashIngest(c *client) error {
	return c.run(c.beforeIngest, func() error {
		return x.atEachStep(c, c.writes(2), func(rng *rand.Rand) error { return x.cutPower(c, rng, recovers) })
	})
}

func TestPowerCutDuringIngest(t *testing.T) {
	t.Parallel()
	for seed := range uint64(scale(4, 40)) {
		x := &crasher{seed: seed}
		must(t, x.crashIngest(newIngestClient(seed, []int{8, 40, 40, 8, 15}[seed%5])))
	}
}

func TestFailingCallsDuringIngest(t *testing.T) {
	t.Parallel()
	for seed, keys := range []int{8, 40, 40, 8} {
		forGood, stride := seed >= 2, scale(keys/4+1, 1)
		for nth, fired := 1, true; fired; nth += stride {
			c := newIngestClient(uint64(seed), keys)
			f := &fault{nth: nth, forGood: forGood, match: func(faultfs.Call) bool { return c.begun.Load() > batchesBeforeIngest }}
			if err := c.survive(f, func() error { return steps(c.beforeIngest, c.writeNext) }); err != nil {
				t.Fatalf("seed %d, %v: %v", seed, f, err)
			}
			fired = f.fired() && !strings.HasSuffix(f.site, "Close <")
		}
	}
}
