package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
)

const sweepUsage = `kvbench sweep builds the same store with each filter setting, and names the
setting that meets the target false-positive rate in the least memory.

Usage: kvbench sweep [flags]
`

// sweep is the result of kvbench sweep.
type sweep struct {
	Target float64 `json:"target"`
	// Cheapest is nil if no setting meets the target.
	Cheapest     *filterblock.Policy `json:"cheapest"`
	Settings     *config             `json:"settings"`
	AbsentShares []float64           `json:"absent_shares"`
	Trials       []*trial            `json:"trials"`
	NoHelp       []noBenefit         `json:"no_help"`

	kinds []filterblock.Kind
	bits  []float64
}

// trial is one filter setting. Its rates are false positives per absent key,
// summed over the tables that a lookup visits.
type trial struct {
	Policy      filterblock.Policy `json:"filter"`
	BitsPerKey  float64            `json:"bits_per_key"`
	FilterBytes int64              `json:"filter_bytes"`
	Expected    float64            `json:"expected_false_positives"`
	Measured    float64            `json:"measured_false_positives"`
	MeetsTarget bool               `json:"meets_target"`
	Avoided     []float64          `json:"reads_avoided_shares"` // for each of AbsentShares

	levels []level
	tables []manifest.Table
}

func runSweep(args []string, stdout io.Writer, p *progress) error {
	c := &config{Threads: 1, AbsentShare: 1, Distribution: "uniform"}
	s := &sweep{Settings: c}
	f := newFlagSet("sweep", sweepUsage, stdout)
	f.add("target", "1%", share(&s.Target), "highest acceptable false-positive rate per lookup of an absent key")
	f.add("filter", "bloom,ribbon", sortedList(&s.kinds, kind), "kinds of filter to try")
	f.add("bits", "4,6,8,10,12,14,16", sortedList(&s.bits, bits), "bits per key to try")
	f.add("absent", "0%,50%,90%,100%", sortedList(&s.AbsentShares, share), "shares of absent keys to try")
	f.add("ops", "300k", count(&c.Ops, 1, maxCount), "number of absent keys to look up for each setting")
	f.addData(c, "300k")
	f.addOutput(&c.output)
	if err := f.parse(args); err != nil {
		return err
	}
	if err := c.check(); err != nil {
		return err
	}
	err := s.run(p)
	p.clear()
	if err != nil {
		return err
	}
	return c.publish(s, stdout)
}

func (s *sweep) run(p *progress) (err error) {
	data, err := newDataset(s.Settings, p)
	if err != nil {
		return err
	}
	ctx, stop := catchSignals()
	defer stop()
	tempDir, remove, err := makeTempDir(s.Settings.dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()
	if err := checkDisk(tempDir, s.Settings); err != nil {
		return err
	}
	dir := vfs.Join(tempDir, "store")
	for _, kind := range s.kinds {
		for _, bits := range s.bits {
			if err := os.RemoveAll(dir); err != nil {
				return err
			}
			t, err := s.try(ctx, dir, newPolicy(kind, bits), data, p)
			if err != nil {
				return err
			}
			s.Trials = append(s.Trials, t)
		}
	}
	if best := cheapest(s.Trials); best != nil {
		s.Cheapest = &best.Policy
	}
	s.NoHelp, err = measureNoBenefit(ctx, dir, data, p)
	return err
}

// try builds a store in dir and measures it without a block cache. Each table
// searched then costs one read, so the tables ruled out are the reads avoided,
// and any mix of absent and present keys follows from one pass of each.
func (s *sweep) try(ctx context.Context, dir string, policy filterblock.Policy, data *dataset, p *progress) (*trial, error) {
	step := fmt.Sprintf("%d/%d %v: ", len(s.Trials)+1, len(s.kinds)*len(s.bits), policy)
	if err := build(ctx, dir, policy, data, step+"building", p); err != nil {
		return nil, err
	}
	e, err := newExperiment(dir, s.Settings, p)
	if err != nil {
		return nil, err
	}
	absent, err := e.measure(ctx, data.absent(e.Ops), policy, step+"absent")
	if err != nil {
		return nil, err
	}
	// Present keys always cost a read, so fewer lookups give a stable figure.
	present, err := e.measure(ctx, data.present(max(1, e.Ops/10)), policy, step+"present")
	if err != nil {
		return nil, err
	}
	shape := absent.stats.Shape
	t := &trial{
		Policy: policy, BitsPerKey: shape.BitsPerKey, FilterBytes: shape.FilterBytes,
		Expected: shape.ExpectedFalsePositives, Measured: ratio(absent.FalsePositives, absent.Lookups),
		levels: levelsOf(&absent), tables: e.tables,
	}
	// Too few lookups can miss every false positive, so the expected rate must meet the target too.
	t.MeetsTarget = max(t.Expected, t.Measured) <= s.Target
	for _, share := range s.AbsentShares {
		mix := func(a, b int64) float64 {
			return share*ratio(a, absent.Lookups) + (1-share)*ratio(b, present.Lookups)
		}
		avoided := mix(absent.RuledOut, present.RuledOut)
		read := mix(absent.BlockReads, present.BlockReads)
		t.Avoided = append(t.Avoided, avoided/cmp.Or(avoided+read, 1))
	}
	return t, nil
}

// cheapest returns the trial that meets the target in the least memory, or nil.
func cheapest(trials []*trial) (best *trial) {
	for _, t := range trials {
		if t.MeetsTarget && (best == nil || t.FilterBytes < best.FilterBytes) {
			best = t
		}
	}
	return best
}

// featured is the cheapest trial that meets the target, or else the closest.
func (s *sweep) featured() *trial {
	return cmp.Or(cheapest(s.Trials), slices.MinFunc(s.Trials, func(a, b *trial) int {
		return cmp.Compare(max(a.Expected, a.Measured), max(b.Expected, b.Measured))
	}))
}

func (s *sweep) trialsOf(kind filterblock.Kind) []*trial {
	return slices.DeleteFunc(slices.Clone(s.Trials), func(t *trial) bool { return t.Policy.Kind() != kind })
}
