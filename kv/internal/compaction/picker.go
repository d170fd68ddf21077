package compaction

import (
	"math"
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/manifest"
)

const (
	// Under leveled compaction each level is at most a tenth of the next once writes
	// have stopped. While they go on it may be a third, which rewrites far less.
	levelRatio, busyLevelRatio = 10, 3
	// Tiered compaction merges this many runs of similar size, and merges others
	// only to keep the store within maxTieredRuns.
	tierWidth, maxTieredRuns = 4, 16
	// With more recent writes than this, the memtable soon fills by itself.
	busyWrites = 50_000
)

// picker is the compaction policy: it decides which runs to merge, and when to
// flush early. It belongs to the compactor's goroutine.
type picker struct {
	tiered bool
	skips  *skipCounter
	sweeps []*sweep // under way, each on runs that are newer than those of the one before

	// The situation, as of the current step.
	*version.Version
	space        space
	runLimits    runLimits
	oldestReader entry.ReadPoint
	recentWrites uint64 // in the last second or two
	flushedBytes int64  // since Open

	flushedAtRest int64 // flushedBytes when the store was last idle with no work

	// What the active memtable, up to a sequence number, makes obsolete in tables.
	memtableLog, memtableSeq uint64
	obsoleteBytes            int64
}

func newPicker(settings manifest.Settings, skips *skipCounter) picker {
	return picker{tiered: settings.Compaction == manifest.Tiered, skips: skips}
}

func (p *picker) idle() bool { return p.recentWrites == 0 }

// next returns the next step of background work, or nil if none is due.
func (p *picker) next() (*plan, error) {
	if p.memtableWastesSpace() {
		return &plan{flush: true}, nil
	}
	if runs := p.runsToMerge(); len(runs) > 1 {
		p.begin(p.newSweep(runs, version.Span{Endless: true}))
	}
	if len(p.sweeps) == 0 {
		if plan := p.pickUpkeep(); plan != nil {
			return plan, nil
		}
	}
	// The sweeps share the compactor evenly, so a long one holds up no short one.
	var s *sweep
	for _, other := range p.sweeps {
		if !other.requested && (s == nil || other.spent <= s.spent) {
			s = other
		}
	}
	if s == nil {
		return nil, nil
	}
	return p.advance(s)
}

// pickUpkeep returns a step, or begins a sweep, that only needs a store with no other work.
func (p *picker) pickUpkeep() *plan {
	if span, ok := p.garbage(); ok {
		s := p.newSweep(p.Runs[len(p.Runs)-1:], span)
		s.rewrite = true
		p.begin(s)
		return nil
	}
	if span, due := p.skips.due(); due {
		return p.dropDeadEntries(span)
	}
	if p.idle() && !p.tiered {
		p.flushedAtRest = p.flushedBytes
		return p.assignLevels()
	}
	return nil
}

// runsToMerge looks at the runs that are newer than those of every sweep under way.
func (p *picker) runsToMerge() []*version.Run {
	runs := p.Runs
	if len(p.sweeps) > 0 {
		runs = runs[:p.NewerThan(p.sweeps[len(p.sweeps)-1].runs[0])]
	}
	switch {
	case len(runs) < 2:
		return nil
	case len(p.sweeps) == 0 && p.mustReclaimSpace():
		return runs
	case p.tiered:
		return p.similarRuns(runs)
	case p.idle() && len(p.sweeps) == 0 && 2*(p.flushedBytes-p.flushedAtRest) > runBytes(runs...):
		return runs // after a bulk load, the best shape for reads costs little more
	case p.idle():
		return cascade(runs, func(sum float64, next *version.Run) bool { return p.levelFor(sum) >= p.levelOf(next) })
	}
	fresh := slices.IndexFunc(runs, func(run *version.Run) bool { return rawBytes(run.Tables...) > 2*p.space.tableBytes })
	if fresh < 0 {
		fresh = len(runs)
	}
	isDue := func(sum float64, next *version.Run) bool { return busyLevelRatio*sum >= compensatedSize(next) }
	if fresh < p.runLimits.trigger {
		return cascade(runs[fresh:], isDue)
	}
	// Much larger runs wait for a sweep of their own, which would keep all these alive for long.
	sum := compensatedSize(runs[:fresh]...)
	end, limit := fresh, 4*sum
	for ; end < len(runs) && isDue(sum, runs[end]) && compensatedSize(runs[end]) <= limit; end++ {
		sum += compensatedSize(runs[end])
	}
	return runs[:end]
}

// cascade returns the newest stretch of runs in which each is due to take all before it.
func cascade(runs []*version.Run, isDue func(sum float64, next *version.Run) bool) []*version.Run {
	for first := range runs {
		end := first + 1
		for end < len(runs) && isDue(compensatedSize(runs[first:end]...), runs[end]) {
			end++
		}
		if end-first > 1 {
			return runs[first:end]
		}
	}
	return nil
}

// similarRuns is size-tiered compaction. A run is similar to newer ones if it is at
// most twice their mean size.
func (p *picker) similarRuns(runs []*version.Run) (cheapest []*version.Run) {
	for first := 0; first+tierWidth <= len(runs); first++ {
		end := first + 1
		for end < len(runs) && compensatedSize(runs[end]) <= 2*compensatedSize(runs[first:end]...)/float64(end-first) {
			end++
		}
		if end-first >= tierWidth {
			return runs[first:end]
		}
		if window := runs[first:][:tierWidth]; cheapest == nil || compensatedSize(window...) < compensatedSize(cheapest...) {
			cheapest = window
		}
	}
	if len(p.Runs) > maxTieredRuns {
		return cheapest
	}
	return nil
}

// mustReclaimSpace reports whether all runs should be merged for the disk's sake.
func (p *picker) mustReclaimSpace() bool {
	newer, oldest := p.Runs[:len(p.Runs)-1], p.Runs[len(p.Runs)-1]
	size := compensatedSize(newer...)
	obsolete := size - float64(runBytes(newer...))
	return obsolete > float64(runBytes(p.Runs...))/4 ||
		p.space.isShort() && (p.idle() || size >= float64(p.space.tableBytes/4)) ||
		p.tiered && len(p.Runs) >= tierWidth && size > 2*compensatedSize(oldest)
}

// compensatedSize is what runs cost: their own bytes, and those that they keep
// from being freed.
func compensatedSize(runs ...*version.Run) (sum float64) {
	for _, run := range runs {
		sum += float64(run.Size + run.ObsoleteBytes)
	}
	return sum
}

func runBytes(runs ...*version.Run) (sum int64) {
	for _, run := range runs {
		sum += run.Size
	}
	return sum
}

// levelFor returns the first level with room for a run of that size. Levels are
// sized up from the oldest run, and one too small to be worth a run is passed over.
func (p *picker) levelFor(size float64) int {
	ratio := compensatedSize(p.Runs[len(p.Runs)-1]) / max(size, float64(p.space.tableBytes/32))
	return version.LastLevel - int(min(max(math.Log(ratio)/math.Log(levelRatio), 0), version.LastLevel-1))
}

func (p *picker) levelOf(run *version.Run) int { return p.levelFor(compensatedSize(run)) }

// assignLevels moves each run to its level, once no two belong on the same.
func (p *picker) assignLevels() *plan {
	var moves []move
	for _, run := range p.Runs {
		if level := p.levelOf(run); level != run.Level {
			moves = append(moves, move{run.Tables, version.RunID{Level: level}})
		}
	}
	if moves == nil {
		return nil
	}
	return &plan{moves: moves}
}

// garbage finds a table of the oldest run that is a quarter garbage: kept for
// snapshots that have since closed, or carried there by a trivial move. The span
// takes in its small neighbours, so that such tables do not pile up.
func (p *picker) garbage() (span version.Span, found bool) {
	if len(p.Runs) == 0 {
		return span, false
	}
	tables := p.Runs[len(p.Runs)-1].Tables
	i := slices.IndexFunc(tables, func(t *version.Table) bool {
		return t.MaxSeq <= p.oldestReader.Seq && (4*t.StaleBytes > t.RawBytes || 4*t.Tombstones > t.Entries)
	})
	if i < 0 {
		return span, false
	}
	span = tables[i].Span()
	for _, t := range tables[max(i-1, 0):min(i+2, len(tables))] {
		if p.isSmall(t) {
			span = span.Join(t.Span())
		}
	}
	return span, true
}

// dropDeadEntries works toward dropping the tombstones and old versions in a span
// that iterators keep passing over.
func (p *picker) dropDeadEntries(span version.Span) *plan {
	var it version.Iterator
	it.Reset(p.Memtables, nil, version.Scan{})
	inMemtables := 0
	for e := it.SeekGE(span.Low); e != nil && span.Side(e.Key) == 0 && inMemtables < LongSkip/4; e = it.Next() {
		inMemtables++
	}
	if inMemtables == LongSkip/4 && p.skips.spend(skipsPerFlush) {
		return &plan{flush: true}
	}
	var cost int64
	droppable := false
	for _, run := range p.Runs {
		for _, t := range run.Overlapping(span) {
			cost += skipsPerRewrite*t.Entries + t.Size/bytesPerSkip
			droppable = droppable || t.Tombstones+t.StaleBytes > 0 && t.MaxSeq <= p.oldestReader.Seq
		}
	}
	if !droppable {
		p.skips.forget()
	} else if p.skips.spend(cost) {
		s := p.newSweep(p.Runs, span)
		s.rewrite = true
		p.begin(s)
	}
	return nil
}

// memtableWastesSpace reports whether what the memtable makes obsolete is over a
// quarter of the tables. Once writes have stopped, its own log counts too.
func (p *picker) memtableWastesSpace() bool {
	m := p.Active()
	if p.recentWrites > busyWrites || m.Size() == 0 {
		return false
	}
	if p.idle() && (p.space.isShort() || m.Size() >= p.space.tableBytes/4*3) {
		return true // the second has a spare log waiting
	}
	if m.LogNumber != p.memtableLog {
		p.memtableLog, p.obsoleteBytes = m.LogNumber, 0
	}
	if m.LastSeq() > p.memtableSeq {
		older := newOlderRuns(p.Runs)
		for e := range m.Since(p.memtableSeq) {
			p.obsoleteBytes += older.obsoleteBytes(e)
			p.memtableSeq = e.Seq
		}
	}
	waste := p.obsoleteBytes
	if p.idle() {
		waste += m.LogEnd().Length
	}
	return waste > max(runBytes(p.Runs...)/4, p.space.tableBytes/512)
}
