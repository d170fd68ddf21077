package compaction

import (
	"math"
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/version"
)

const (
	// Each level aims at this fraction of the next, counted up from the real size of the last.
	levelRatio = 10
	// This many runs on level 0 start a compaction while writes go on.
	level0Trigger = 8
	// With more recent writes than this, the memtable soon fills by itself.
	busyWrites = 50_000
)

// plan is one piece of work.
type plan struct {
	flush       bool // just have the newest memtable flushed
	trivialMove bool // the one input table changes level without being rewritten

	memtables []*version.Memtable // the input of a flush
	runs      []*version.Run      // the input of a compaction, newest first
	level     int                 // of the output

	// An output table ends at this size before compression, unless that is 0, and
	// at both edges of cutAround.
	tableBytes int64
	cutAround  *version.Span
}

func (p *plan) tables() (tables []*version.Table) {
	for _, run := range p.runs {
		tables = append(tables, run.Tables...)
	}
	return tables
}

// picker is the compaction policy. It belongs to the compactor's goroutine.
type picker struct {
	*version.Version
	oldestReader entry.ReadPoint
	tableBytes   int64 // the size of a full table, before compression
	skips        *skipCounter

	// What the first memtableBytes of the newest memtable make obsolete in tables.
	memtableLog                  uint64
	memtableBytes, obsoleteBytes int64
}

// next returns the most urgent work, or nil. It is given the number of writes in
// the last second or two.
func (p *picker) next(recentWrites uint64) *plan {
	for _, pick := range []func() *plan{
		p.moveSequentialTable,
		func() *plan { return p.shrinkFullestLevel(recentWrites == 0) },
		p.rewriteGarbage,
		func() *plan { return p.skips.spend(p.dropDeadEntries) },
		func() *plan { return p.flushWastefulMemtable(recentWrites) },
	} {
		if plan := pick(); plan != nil {
			return plan
		}
	}
	return nil
}

// compensatedSize is what tables cost: their own bytes, and those that they keep
// from being freed.
func compensatedSize(tables ...*version.Table) float64 {
	var sum int64
	for _, t := range tables {
		sum += t.Size + t.ObsoleteBytes
	}
	return float64(sum)
}

func (p *picker) targetSize(level int) float64 {
	return compensatedSize(p.Level(version.LastLevel)...) / math.Pow(levelRatio, float64(version.LastLevel-level))
}

func (p *picker) isSmall(t *version.Table) bool { return t.RawBytes < p.tableBytes/4 }

func (p *picker) storeBytes() int64 { return diskBytes(slices.Collect(p.Tables())) }

// moveSequentialTable moves the oldest table of level 0 to the last level if
// nothing is in its way, so that keys written in order are never rewritten.
func (p *picker) moveSequentialTable() *plan {
	count := len(p.Level(0))
	if count == 0 {
		return nil
	}
	oldest := p.Runs[count-1]
	overlaps := func(run *version.Run) bool { return len(run.Overlapping(oldest.Tables[0].Span())) > 0 }
	if p.isSmall(oldest.Tables[0]) || slices.ContainsFunc(p.Runs[count:], overlaps) {
		return nil
	}
	return &plan{runs: []*version.Run{oldest}, level: version.LastLevel, trivialMove: true}
}

// shrinkFullestLevel compacts the level that is furthest over its target. Level 0
// is also due when writes have stopped, or it makes a quarter of the store obsolete.
func (p *picker) shrinkFullestLevel(idle bool) *plan {
	level0 := p.Level(0)
	fullest, highestScore := 0, float64(len(level0))/level0Trigger
	if obsolete := int64(compensatedSize(level0...)) - diskBytes(level0); len(level0) > 0 && (idle || obsolete > p.storeBytes()/4) {
		highestScore = max(highestScore, 1)
	}
	for level := 1; level < version.LastLevel; level++ {
		if score := compensatedSize(p.Level(level)...) / max(1, p.targetSize(level)); score > highestScore {
			fullest, highestScore = level, score
		}
	}
	switch {
	case highestScore < 1:
		return nil
	case fullest == 0:
		return p.compactLevel0(version.LastLevel)
	default:
		return p.compactCheapestTable(fullest)
	}
}

// compactLevel0 merges level 0 into the first level that is large enough to take
// it. A level too small to be worth a run of its own is passed over.
func (p *picker) compactLevel0(lowest int) *plan {
	need := max(compensatedSize(p.Level(0)...), float64(p.tableBytes/32))
	level := 1
	for level < lowest && p.targetSize(level) < need {
		level++
	}
	return p.merge(p.Runs[0].Tables[0].Span(), 0, level, lowest == version.LastLevel)
}

// compactCheapestTable takes from a level the table that frees most for the least rewriting.
func (p *picker) compactCheapestTable(level int) *plan {
	var best *version.Table
	bestCost, below := math.Inf(1), p.Run(level+1)
	for _, t := range p.Level(level) {
		cost := 0.0
		if below != nil {
			cost = compensatedSize(below.Overlapping(t.Span())...) / compensatedSize(t)
		}
		if cost < bestCost {
			best, bestCost = t, cost
		}
	}
	trivial := bestCost == 0 && !p.isSmall(best)
	plan := p.merge(best.Span(), level, level+1, !trivial)
	plan.trivialMove = trivial
	return plan
}

// rewriteGarbage rewrites a table of the last level that is a quarter garbage: kept
// for snapshots that have since closed, or carried there by a trivial move.
func (p *picker) rewriteGarbage() *plan {
	for _, t := range p.Level(version.LastLevel) {
		if t.MaxSeq <= p.oldestReader.Seq && (4*t.StaleBytes > t.RawBytes || 4*t.Tombstones > t.Entries) {
			return p.merge(t.Span(), version.LastLevel, version.LastLevel, true)
		}
	}
	return nil
}

// dropDeadEntries returns the next step toward dropping the tombstones and old
// versions in span. Each step cuts its tables at the span's edges, so that the next
// takes only that piece and leaves the rest of the store alone.
func (p *picker) dropDeadEntries(span version.Span) (next *plan) {
	if p.memtablesAreDense(span) {
		return &plan{flush: true}
	}
	hasDead := func(t *version.Table) bool { return t.Tombstones+t.StaleBytes > 0 && t.MaxSeq <= p.oldestReader.Seq }
	top := slices.IndexFunc(p.Runs, func(run *version.Run) bool { return slices.ContainsFunc(run.Overlapping(span), hasDead) })
	switch {
	case top < 0:
		return nil
	case p.Runs[top].Level == 0:
		next = p.compactLevel0(version.LastLevel - 1)
	case top+1 < len(p.Runs):
		next = p.merge(span, p.Runs[top].Level, p.Runs[top+1].Level, false)
	default:
		next = p.merge(span, p.Runs[top].Level, version.LastLevel, false)
	}
	next.cutAround = &span
	if next.level == version.LastLevel {
		// A queue's dead keys move along, and smaller tables make next time cheaper.
		next.tableBytes = p.tableBytes / 512
		for _, t := range next.tables() {
			next.tableBytes = max(next.tableBytes, t.RawBytes/16)
		}
	}
	return next
}

// memtablesAreDense reports whether they have enough entries in span to cause long skips.
func (p *picker) memtablesAreDense(span version.Span) bool {
	var it version.Iterator
	it.Reset(p.Memtables, nil, version.Scan{})
	count := 0
	for e := it.SeekGE(span.Low); e != nil && span.Side(e.Key) == 0 && count < LongSkip/4; e = it.Next() {
		count++
	}
	return count == LongSkip/4
}

// flushWastefulMemtable flushes when what the memtable makes obsolete is over a
// quarter of the tables. Once writes have stopped, its own log counts too.
func (p *picker) flushWastefulMemtable(recentWrites uint64) *plan {
	m := p.Memtables[0]
	size := m.Size()
	if recentWrites > busyWrites || size == 0 {
		return nil
	}
	if m.LogNumber != p.memtableLog {
		p.memtableLog, p.memtableBytes, p.obsoleteBytes = m.LogNumber, 0, 0
	}
	older := newOlderRuns(p.Runs)
	for e := range m.Between(p.memtableBytes, size) {
		p.obsoleteBytes += older.obsoleteBytes(e)
	}
	p.memtableBytes = size
	waste := p.obsoleteBytes
	if recentWrites == 0 {
		waste += max(size, m.LogSize.Load())
	}
	if waste <= max(p.storeBytes()/4, p.tableBytes/512) {
		return nil
	}
	return &plan{flush: true}
}

// everything merges every table that overlaps span into the last level.
func (p *picker) everything(span version.Span) *plan {
	if plan := p.merge(span, 0, version.LastLevel, false); len(plan.runs) > 0 {
		return plan
	}
	return nil
}

// merge plans to merge what overlaps span on the levels from top to bottom. The
// span widens as tables join, since no table may pass an older one that it overlaps.
// With neighbours, small tables next to it on the bottom level join too, so that
// such tables do not pile up.
func (p *picker) merge(span version.Span, top, bottom int, neighbours bool) *plan {
	plan := &plan{level: bottom, tableBytes: p.tableBytes}
	for _, run := range p.Runs {
		if run.Level < top || run.Level > bottom {
			continue
		}
		first, end := run.Within(span)
		if run.Level == 0 && len(plan.runs) > 0 {
			first, end = 0, 1
		}
		if neighbours && run.Level == bottom {
			if first > 0 && p.isSmall(run.Tables[first-1]) {
				first--
			}
			if end < len(run.Tables) && p.isSmall(run.Tables[end]) {
				end++
			}
		}
		if first < end {
			plan.runs = append(plan.runs, version.NewRun(run.RunID, run.Tables[first:end]))
			span = span.Join(run.Tables[first].Span()).Join(run.Tables[end-1].Span())
		}
	}
	return plan
}
