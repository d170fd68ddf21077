package bench

import (
	"time"

	"github.com/siftkv/siftkv/kv"
)

// report is all that a run found. The screen and the JSON are two views of it.
type report struct {
	ReadsAvoided      int64   `json:"reads_avoided"`
	ReadsAvoidedShare float64 `json:"reads_avoided_share"`
	ServedBy          source  `json:"served_by"`

	Settings *config    `json:"settings"`
	Store    kv.Shape   `json:"store"`
	Absent   comparison `json:"absent"`
	Present  comparison `json:"present"`
	Levels   []level    `json:"levels"` // those with tables, in the order that a lookup visits them
}

// source is where the kernel got the blocks that the store read.
type source string

const (
	fromUnknown   source = "unknown"
	fromPageCache source = "page cache"
	fromDevice    source = "device"
	fromBoth      source = "both"
)

// comparison is the same lookups run twice.
type comparison struct {
	Off pass `json:"filters_off"`
	On  pass `json:"filters_on"`
}

func (c *comparison) avoided() int64 { return c.Off.BlockReads - c.On.BlockReads }

// pass is the result of one kind of lookup with filters off or on.
type pass struct {
	Lookups int64 `json:"lookups"`
	kv.Outcomes
	CacheBytesAtStart int64         `json:"cache_bytes_at_start"`
	CacheHits         int64         `json:"cache_hits"`
	BlockReads        int64         `json:"block_reads"`
	BytesRead         int64         `json:"bytes_read"`
	Kernel            *kernelCounts `json:"kernel"`
	LookupsPerSecond  float64       `json:"lookups_per_second"`
	P50               time.Duration `json:"p50_ns"`
	P99               time.Duration `json:"p99_ns"`

	shape  kv.Shape
	levels []kv.LevelStats
}

// level sets a level's filters against what they did in both passes with filters on.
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

// kernelCounts is the kernel's account of this process's reads, or nil if it gives none.
type kernelCounts struct {
	ReadCalls   int64 `json:"read_calls"`
	DeviceBytes int64 `json:"device_bytes"`
}

func (k *kernelCounts) since(before *kernelCounts) *kernelCounts {
	if k == nil || before == nil {
		return nil
	}
	// One call fetched the earlier counts.
	return &kernelCounts{k.ReadCalls - before.ReadCalls - 1, k.DeviceBytes - before.DeviceBytes}
}

func newPass(before, after kv.Stats, kernel *kernelCounts, t timing) pass {
	p := pass{
		Lookups:           after.Lookups - before.Lookups,
		Outcomes:          outcomesSince(after.Outcomes, before.Outcomes),
		CacheBytesAtStart: before.CacheBytes,
		CacheHits:         after.CacheHits - before.CacheHits,
		BlockReads:        after.BlockReads - before.BlockReads,
		BytesRead:         after.BytesRead - before.BytesRead,
		Kernel:            kernel,
		P50:               t.percentile(50),
		P99:               t.percentile(99),
		shape:             after.Shape,
		levels:            after.Levels,
	}
	p.LookupsPerSecond = ratio(p.Lookups, int64(t.elapsed)) * float64(time.Second)
	for i := range p.levels {
		p.levels[i].Outcomes = outcomesSince(p.levels[i].Outcomes, before.Levels[i].Outcomes)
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

func (r *report) passes() []*pass {
	return []*pass{&r.Absent.Off, &r.Absent.On, &r.Present.Off, &r.Present.On}
}

func (r *report) readsWithoutFilters() int64 {
	return r.Absent.Off.BlockReads + r.Present.Off.BlockReads
}

// summarize fills in all that follows from the passes.
func (r *report) summarize() {
	r.ReadsAvoided = r.Absent.avoided() + r.Present.avoided()
	r.ReadsAvoidedShare = ratio(r.ReadsAvoided, r.readsWithoutFilters())
	r.ServedBy = r.source()
	r.Store = r.Absent.On.shape
	for i, l := range r.Absent.On.levels {
		if l.Tables == 0 {
			continue
		}
		l.RuledOut += r.Present.On.levels[i].RuledOut
		l.FalsePositives += r.Present.On.levels[i].FalsePositives
		r.Levels = append(r.Levels, level{
			Level: l.Level, Tables: l.Tables, Keys: l.Entries, BitsPerKey: l.BitsPerKey,
			RuledOut: l.RuledOut, FalsePositives: l.FalsePositives,
			ExpectedRate: l.ExpectedFalsePositives, MeasuredRate: l.FalsePositiveRate(),
		})
	}
}

// source goes by what the kernel counted, whatever --cold asked for.
func (r *report) source() source {
	var asked, fetched int64
	for _, p := range r.passes() {
		if p.Kernel == nil {
			return fromUnknown
		}
		asked, fetched = asked+p.BytesRead, fetched+p.Kernel.DeviceBytes
	}
	switch {
	case fetched <= asked/100:
		return fromPageCache
	case r.Settings.Cold && fetched >= asked:
		// The device delivers whole pages, so without --cold this proves nothing.
		return fromDevice
	default:
		return fromBoth
	}
}

func ratio(a, b int64) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
}
