// Package compaction decides which tables to merge, and merges them.
//
// The tree's shape matters to lookups as much as its filters do: few runs, each
// far smaller than the next, let nearly all of the bits guard the largest. So
// each level aims at a tenth of the one below, counted up from the real size of
// the last, and level 0 is folded down whenever writes go quiet.
package compaction

import (
	"math"
	"slices"

	"github.com/siftkv/siftkv/internal/levels"
)

const (
	levelRatio = 10
	// Level0Trigger is how many tables on level 0 start a compaction while
	// writes go on.
	Level0Trigger = 8
	// Level0Limit is how many make writes wait.
	Level0Limit = 20
)

// Plan is one compaction.
type Plan struct {
	Inputs []*levels.Run // newest first
	Level  int           // of the output
	Move   bool          // the one input table changes level without being rewritten
	Cuts   Cuts
}

// Cuts says where a job ends one table and starts the next. The zero value never does.
type Cuts struct {
	Bytes  int64        // at this size, before compression
	Around *levels.Span // and at both edges of this span
}

// Tables returns all the input tables.
func (p *Plan) Tables() []*levels.Table {
	var tables []*levels.Table
	for _, run := range p.Inputs {
		tables = append(tables, run.Tables...)
	}
	return tables
}

// Picker plans compactions of one version.
type Picker struct {
	*levels.Version
	TableBytes int64 // the size of a full table, before compression
}

// weight is what tables cost: their own bytes, and those they keep from being freed.
func weight(tables []*levels.Table) float64 {
	var sum int64
	for _, t := range tables {
		sum += t.Size + t.Hides
	}
	return float64(sum)
}

func (p Picker) target(level int) float64 {
	return weight(p.Levels[levels.Last]) / math.Pow(levelRatio, float64(levels.Last-level))
}

func (p Picker) isSmall(t *levels.Table) bool { return t.RawBytes < p.TableBytes/4 }

// Next returns the most urgent compaction, or nil. No reader can see a version
// that one at or below oldestSnapshot hides.
func (p Picker) Next(quiet bool, oldestSnapshot uint64) *Plan {
	if plan := p.dropThrough(); plan != nil {
		return plan
	}
	worst, worstScore := 0, float64(len(p.Levels[0]))/Level0Trigger
	if len(p.Levels[0]) > 0 && (quiet || p.level0HidesMuch()) {
		worstScore = max(worstScore, 1)
	}
	for level := 1; level < levels.Last; level++ {
		if score := weight(p.Levels[level]) / max(1, p.target(level)); score > worstScore {
			worst, worstScore = level, score
		}
	}
	switch {
	case worstScore < 1:
		return p.purge(oldestSnapshot)
	case worst == 0:
		return p.fold(levels.Last)
	default:
		return p.pushDown(worst)
	}
}

func (p Picker) level0HidesMuch() bool {
	var hidden, stored int64
	for _, t := range p.Levels[0] {
		hidden += t.Hides
	}
	for t := range p.Tables {
		stored += t.Size
	}
	return hidden > stored/4
}

// dropThrough moves the oldest table of level 0 to the last level if nothing is
// in its way, so that keys written in order are never rewritten.
func (p Picker) dropThrough() *Plan {
	count := len(p.Levels[0])
	if count == 0 {
		return nil
	}
	oldest := p.Runs[count-1]
	if p.isSmall(oldest.Tables[0]) {
		return nil
	}
	for _, run := range p.Runs[count:] {
		if len(run.Overlapping(oldest.Tables[0].Span())) > 0 {
			return nil
		}
	}
	return &Plan{Inputs: []*levels.Run{oldest}, Level: levels.Last, Move: true}
}

// fold merges level 0 into the first level that is large enough to take it. A
// level too small to be worth a run of its own is passed over.
func (p Picker) fold(lowest int) *Plan {
	need := max(weight(p.Levels[0]), float64(p.TableBytes/32))
	level := 1
	for level < lowest && p.target(level) < need {
		level++
	}
	return p.gather(p.Levels[0][0].Span(), 0, level, lowest == levels.Last)
}

// pushDown takes from a level the table that frees most for the least rewriting.
func (p Picker) pushDown(level int) *Plan {
	var best *levels.Table
	bestCost := math.Inf(1)
	below := p.Run(level + 1)
	for i, t := range p.Levels[level] {
		cost := 0.0
		if below != nil {
			cost = weight(below.Overlapping(t.Span())) / weight(p.Levels[level][i:i+1])
		}
		if cost < bestCost {
			best, bestCost = t, cost
		}
	}
	if bestCost == 0 && !p.isSmall(best) {
		return &Plan{Inputs: []*levels.Run{levels.NewRun(level, []*levels.Table{best})}, Level: level + 1, Move: true}
	}
	return p.gather(best.Span(), level, level+1, true)
}

// purge rewrites a table of the last level that is a quarter garbage: kept for
// snapshots that have since closed, or carried there by a move.
func (p Picker) purge(oldestSnapshot uint64) *Plan {
	for _, t := range p.Levels[levels.Last] {
		if t.MaxSeq <= oldestSnapshot && (4*t.StaleBytes > t.RawBytes || 4*t.Tombstones > t.Entries) {
			return p.gather(t.Span(), levels.Last, levels.Last, true)
		}
	}
	return nil
}

// All merges every table that overlaps span into the last level. It returns nil
// if there is none.
func (p Picker) All(span levels.Span) *Plan {
	if plan := p.gather(span, 0, levels.Last, false); len(plan.Inputs) > 0 {
		return plan
	}
	return nil
}

// Clear returns the next step toward dropping the dead entries in span, or nil
// if there are none that could go. Each step cuts its tables at the span's edges,
// so that the next takes only that piece and leaves the rest of the store alone.
func (p Picker) Clear(span levels.Span, oldestSnapshot uint64) *Plan {
	hasDead := func(t *levels.Table) bool { return t.Tombstones+t.StaleBytes > 0 && t.MaxSeq <= oldestSnapshot }
	top := slices.IndexFunc(p.Runs, func(run *levels.Run) bool { return slices.ContainsFunc(run.Overlapping(span), hasDead) })
	if top < 0 {
		return nil
	}
	var plan *Plan
	if level := p.Runs[top].Level; level == 0 {
		plan = p.fold(levels.Last - 1)
	} else if top+1 < len(p.Runs) {
		plan = p.gather(span, level, p.Runs[top+1].Level, false)
	} else {
		plan = p.gather(span, level, levels.Last, false)
	}
	plan.Cuts.Around = &span
	if plan.Level == levels.Last {
		// A queue's dead keys creep along, and smaller tables make next time cheaper.
		plan.Cuts.Bytes = p.TableBytes / 512
		for _, t := range plan.Tables() {
			plan.Cuts.Bytes = max(plan.Cuts.Bytes, t.RawBytes/16)
		}
	}
	return plan
}

// gather plans to merge what overlaps span on the levels from top to bottom.
// The span widens as tables join, since no table may pass an older one that it
// overlaps. With absorb, small neighbours on the bottom level join too, so that
// small tables do not pile up.
func (p Picker) gather(span levels.Span, top, bottom int, absorb bool) *Plan {
	plan := &Plan{Level: bottom, Cuts: Cuts{Bytes: p.TableBytes}}
	for _, run := range p.Runs {
		if run.Level < top || run.Level > bottom {
			continue
		}
		first, end := run.Within(span)
		if run.Level == 0 && len(plan.Inputs) > 0 {
			first, end = 0, 1
		}
		if absorb && run.Level == bottom {
			if first > 0 && p.isSmall(run.Tables[first-1]) {
				first--
			}
			if end < len(run.Tables) && p.isSmall(run.Tables[end]) {
				end++
			}
		}
		if first < end {
			plan.Inputs = append(plan.Inputs, levels.NewRun(run.Level, run.Tables[first:end]))
			span = span.Join(run.Tables[first].Span()).Join(run.Tables[end-1].Span())
		}
	}
	return plan
}
