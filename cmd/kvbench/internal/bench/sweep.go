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
setting that meets the target false-positive rate in the least memory. With
--db, it builds copies of an existing store.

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

	data            *dataset
	absent, present workload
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
	f.add("db", "", path(&c.DB, "directory"), "copy the keys and values of this store, without changing it")
	f.addData(c, "300k")
	f.addOutput(&c.output)
	lookups, err := c.prepare(f, args, p)
	if err != nil {
		return err
	}
	run := s.runBuilt
	if c.DB != "" {
		run = s.runExisting
	}
	err = run(lookups, p)
	p.clear()
	if err != nil {
		return err
	}
	return c.publish(s, stdout)
}

func (s *sweep) runBuilt(lookups [][]byte, p *progress) (err error) {
	s.data, err = newDataset(s.Settings, p)
	if err != nil {
		return err
	}
	ctx, stop := catchSignals()
	defer stop()
	return s.tryAll(ctx, lookups, p)
}

func (s *sweep) runExisting(lookups [][]byte, p *progress) (err error) {
	store, err := openExisting(s.Settings.DB)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.close()) }()
	ctx, stop := catchSignals()
	defer stop()
	s.data, err = scanDataset(ctx, store, s.Settings, p)
	if err != nil {
		return err
	}
	if s.Settings.Keys == 0 {
		return fmt.Errorf("--db: the store at %s has no keys", s.Settings.DB)
	}
	return s.tryAll(ctx, lookups, p)
}

// chooseLookups generates the lookups, or else splits those of --lookups into
// absent and present keys. Their order does not matter without a block cache.
func (s *sweep) chooseLookups(ctx context.Context, lookups [][]byte, p *progress) error {
	c := s.Settings
	if lookups == nil {
		s.absent = s.data.absent(c.Ops)
		// Present keys always cost a read, so fewer lookups give a stable figure.
		s.present = s.data.present(max(1, c.Ops/10))
		return nil
	}
	queries, err := s.data.withAnswers(ctx, lookups, p)
	if err != nil {
		return err
	}
	c.describeReplay(queries, p)
	if c.AbsentShare == 0 {
		p.warn(fmt.Sprintf("every key of %s is in the store, so the settings are judged by their expected rates", c.LookupFile))
	}
	s.AbsentShares = []float64{c.AbsentShare}
	s.absent = replayed(slices.DeleteFunc(slices.Clone(queries), func(q query) bool { return q.present }))
	s.present = replayed(slices.DeleteFunc(queries, func(q query) bool { return !q.present }))
	return nil
}

func (s *sweep) tryAll(ctx context.Context, lookups [][]byte, p *progress) (err error) {
	if err := s.chooseLookups(ctx, lookups, p); err != nil {
		return err
	}
	tempDir, remove, err := makeTempDir(s.Settings.dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()
	if err := checkDisk(tempDir, s.Settings, s.Settings.dataBytes()); err != nil {
		return err
	}
	dir := vfs.Join(tempDir, "store")
	for _, kind := range s.kinds {
		for _, bits := range s.bits {
			if err := os.RemoveAll(dir); err != nil {
				return err
			}
			t, err := s.try(ctx, dir, newPolicy(kind, bits), p)
			if err != nil {
				return err
			}
			s.Trials = append(s.Trials, t)
		}
	}
	if best := cheapest(s.Trials); best != nil {
		s.Cheapest = &best.Policy
	}
	s.NoHelp, err = measureNoBenefit(ctx, dir, s.data, s.Trials[0].tables, p)
	return err
}

// Passes without filters are slow, so the sweep runs only this many such lookups.
const unfilteredOps = 2000

// try builds a store in dir and measures it without a block cache. The reads
// avoided then follow from the tables ruled out, and any mix of absent and present
// keys follows from one pass of each.
func (s *sweep) try(ctx context.Context, dir string, policy filterblock.Policy, p *progress) (*trial, error) {
	step := fmt.Sprintf("%d/%d %v: ", len(s.Trials)+1, len(s.kinds)*len(s.bits), policy)
	if err := build(ctx, dir, policy, s.data, step+"building", p); err != nil {
		return nil, err
	}
	e, err := newExperiment(vfs.OS, dir, s.Settings, p)
	if err != nil {
		return nil, err
	}
	absent, err := e.measure(ctx, s.absent, filtersOn, step+"absent")
	if err != nil {
		return nil, err
	}
	present, err := e.measure(ctx, s.present, filtersOn, step+"present")
	if err != nil {
		return nil, err
	}
	unfiltered, err := e.measure(ctx, s.data.absent(unfilteredOps), filtersOff, step+"unfiltered")
	if err != nil {
		return nil, err
	}
	// This is 1 unless values are large. Their keys are in the index, which then needs no block.
	readsPerSearch := ratio(unfiltered.BlockReads, unfiltered.FalsePositives)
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
		avoided := readsPerSearch * mix(absent.RuledOut, present.RuledOut)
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
