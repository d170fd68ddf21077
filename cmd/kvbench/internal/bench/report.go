package bench

import (
	"slices"
	"time"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/manifest"
)

// report is the result of a run. It has Replayed, or else Absent and Present.
type report struct {
	ReadsAvoided      int64   `json:"reads_avoided"`
	ReadsAvoidedShare float64 `json:"reads_avoided_share"`
	ServedBy          source  `json:"served_by"`

	Settings *config     `json:"settings"`
	Store    kv.Shape    `json:"store"`
	Absent   *comparison `json:"absent,omitzero"`
	Present  *comparison `json:"present,omitzero"`
	Replayed *comparison `json:"replayed,omitzero"`
	Scans    *scanReport `json:"prefix_scans,omitzero"` // if the store has prefix filters
	Levels   []level     `json:"levels"`                // those with tables, in the order that a lookup visits them

	tables      []manifest.Table
	kinds       []filterblock.Kind // of the filters in use
	hasMemtable bool
}

// scanReport compares scans that each stay within one prefix.
type scanReport struct {
	Rule    filterblock.PrefixRule `json:"rule"`
	Absent  *comparison            `json:"absent"`
	Present *comparison            `json:"present"`
}

func (s *scanReport) comparisons() []*comparison { return []*comparison{s.Absent, s.Present} }

// comparison is the same lookups run twice.
type comparison struct {
	Off pass `json:"filters_off"`
	On  pass `json:"filters_on"`

	noun string
}

func (c *comparison) avoided() int64 { return c.Off.BlockReads - c.On.BlockReads }

func (c *comparison) avoidedShare() float64 { return ratio(c.avoided(), c.Off.BlockReads) }

func (c *comparison) title() string { return plural(c.On.Lookups, c.noun) }

// pass is the result of one kind of lookup with filters off or on.
type pass struct {
	Lookups int64 `json:"lookups"`
	kv.Outcomes
	// What prefix filters said of the tables that scans came to.
	PrefixRuledOut       int64 `json:"prefix_ruled_out"`
	PrefixFalsePositives int64 `json:"prefix_false_positives"`

	MemtableHits      int64         `json:"memtable_hits"`
	CacheBytesAtStart int64         `json:"cache_bytes_at_start"`
	CacheHits         int64         `json:"cache_hits"`
	BlockReads        int64         `json:"block_reads"`
	BytesRead         int64         `json:"bytes_read"`
	Kernel            *kernelCounts `json:"kernel"`
	LookupsPerSecond  float64       `json:"lookups_per_second"`
	P50               time.Duration `json:"p50_ns"`
	P99               time.Duration `json:"p99_ns"`

	stats kv.Stats // at the end, but with the levels' outcomes of this pass alone
}

func (p *pass) readsPerLookup() float64 { return ratio(p.BlockReads, p.Lookups) }

// level describes a level's filters, and their outcomes in the passes with filters on.
type level struct {
	Level          int     `json:"level"`
	Tables         int64   `json:"tables"`
	Keys           int64   `json:"keys"`
	BitsPerKey     float64 `json:"bits_per_key"`
	RuledOut       int64   `json:"ruled_out"`
	FalsePositives int64   `json:"false_positives"`
	ExpectedRate   float64 `json:"expected_false_positive_rate"`
	MeasuredRate   float64 `json:"measured_false_positive_rate"`
}

func newPass(lookups int64, before, after kv.Stats, kernel *kernelCounts, t timing) pass {
	p := pass{
		Lookups:              lookups,
		Outcomes:             outcomesSince(after.Outcomes, before.Outcomes),
		PrefixRuledOut:       after.PrefixRuledOut - before.PrefixRuledOut,
		PrefixFalsePositives: after.PrefixFalsePositives - before.PrefixFalsePositives,
		MemtableHits:         after.MemtableHits - before.MemtableHits,
		CacheBytesAtStart:    before.CacheBytes,
		CacheHits:            after.CacheHits - before.CacheHits,
		BlockReads:           after.BlockReads - before.BlockReads,
		BytesRead:            after.BytesRead - before.BytesRead,
		Kernel:               kernel,
		LookupsPerSecond:     percentile(t.rates, 50),
		P50:                  percentile(t.samples, 50),
		P99:                  percentile(t.samples, 99),
		stats:                after,
	}
	for i, l := range after.Levels {
		p.stats.Levels[i].Outcomes = outcomesSince(l.Outcomes, before.Levels[i].Outcomes)
	}
	return p
}

func outcomesSince(o, before kv.Outcomes) kv.Outcomes {
	o.OutOfRange -= before.OutOfRange
	o.RuledOut -= before.RuledOut
	o.FalsePositives -= before.FalsePositives
	o.Found -= before.Found
	o.Deleted -= before.Deleted
	return o
}

func (r *report) comparisons() []*comparison {
	if r.Replayed != nil {
		return []*comparison{r.Replayed}
	}
	return []*comparison{r.Absent, r.Present}
}

func passesOf(comparisons []*comparison) (passes []*pass) {
	for _, c := range comparisons {
		passes = append(passes, &c.Off, &c.On)
	}
	return passes
}

func (r *report) readsWithoutFilters() (reads int64) {
	for _, c := range r.comparisons() {
		reads += c.Off.BlockReads
	}
	return reads
}

func (r *report) cacheHitsWithoutFilters() (hits int64) {
	for _, c := range r.comparisons() {
		hits += c.Off.CacheHits
	}
	return hits
}

func (r *report) filtered() bool {
	return r.Settings.Filter != filterblock.KindNone && r.Store.FilterBytes+r.Store.PrefixFilterBytes > 0
}

// summarize computes the totals and the levels from the passes.
func (r *report) summarize() {
	var on []*pass
	for _, c := range r.comparisons() {
		r.ReadsAvoided += c.avoided()
		on = append(on, &c.On)
	}
	r.ReadsAvoidedShare = ratio(r.ReadsAvoided, r.readsWithoutFilters())
	r.ServedBy = sourceOf(passesOf(r.comparisons()), r.Settings.Cold)
	stats := on[0].stats
	r.Store = stats.Shape
	r.Levels = levelsOf(on...)
	for _, p := range on {
		r.hasMemtable = r.hasMemtable || p.MemtableHits > 0
	}
	for _, l := range stats.Levels {
		for _, kind := range l.FilterKinds {
			if kind != filterblock.KindNone && !slices.Contains(r.kinds, kind) {
				r.kinds = append(r.kinds, kind)
			}
		}
	}
}

// levelsOf sums each level's outcomes over passes on the same store.
func levelsOf(passes ...*pass) []level {
	levels := []level{}
	for i, l := range passes[0].stats.Levels {
		if l.Tables == 0 {
			continue
		}
		for _, p := range passes[1:] {
			l.RuledOut += p.stats.Levels[i].RuledOut
			l.FalsePositives += p.stats.Levels[i].FalsePositives
		}
		// Level 0 may have several runs, and Stats gives the sum of their rates.
		l.ExpectedFalsePositives /= float64(l.Runs)
		levels = append(levels, level{
			Level: l.Level, Tables: l.Tables, Keys: l.Entries, BitsPerKey: l.BitsPerKey,
			RuledOut: l.RuledOut, FalsePositives: l.FalsePositives,
			ExpectedRate: l.ExpectedFalsePositives, MeasuredRate: l.FalsePositiveRate(),
		})
	}
	return levels
}

func ratio(a, b int64) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
}
