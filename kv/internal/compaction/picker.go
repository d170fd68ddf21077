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
	// With more recent writes than this, the memtable soon fills by itself.
	busyWrites = 50_000
)

// tiers says how many runs of similar size to merge. Others are merged only to keep the
// store within maxRuns.
type tiers struct{ width, maxRuns int }

var usualTiers = tiers{width: 4, maxRuns: 16}

// picker is the compaction policy: it decides which runs to merge, and when to
// flush early. It belongs to the compactor's goroutine.
type picker struct {
	tiered bool
	skips  *skipCounter
	stop   <-chan struct{} // closed when the store is
	sweeps []*sweep        // under way, each on runs that are newer than those of the one before

	// The situation, as of the current step.
	*version.Version
	space        space
	runLimits    runLimits
	oldestReader entry.ReadPoint
	recentWrites uint64 // in the last second or two
	flushedBytes int64  // since Open
	visits       int64  // what runs have cost readers since Open, in lookups that passed over one

	flushedAtRest int64 // flushedBytes when the store was last idle with no work
	visitsPaid    int64 // visits when the usual policy last had no merge to do

	memtableGarbage memtableGarbage
	rangeGarbage    rangeGarbage
	hiddenGarbage   hiddenGarbage
}

func newPicker(settings manifest.Settings, skips *skipCounter, stop <-chan struct{}) picker {
	return picker{tiered: settings.Compaction == manifest.Tiered, skips: skips, stop: stop}
}

func (p *picker) idle() bool { return p.recentWrites == 0 }

// next returns the next step of background work, or nil if none is due.
func (p *picker) next() (*plan, error) {
	if p.memtableWastesSpace() {
		return &plan{flush: true}, nil
	}
	if dead := p.deadTables(); dead != nil {
		return &plan{removed: dead}, nil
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

// pickUpkeep looks for work that can wait until no merge is under way. It returns a
// step, or begins a sweep.
func (p *picker) pickUpkeep() *plan {
	s := p.mostGarbage()
	if s == nil {
		s = p.mostHidden()
	}
	if s != nil {
		p.begin(s)
		return nil
	}
	if span, due := p.skips.due(); due {
		return p.dropDeadEntries(span)
	}
	if p.defersMerges() {
		return nil
	}
	p.visitsPaid = p.visits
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
	case p.defersMerges():
		return p.similarRuns(runs, wideTiers)
	case p.tiered:
		return p.similarRuns(runs, usualTiers)
	case p.idle() && len(p.sweeps) == 0 && 2*(p.flushedBytes-p.flushedAtRest) > runBytes(runs...):
		return runs // after a bulk load, the best shape for reads costs little more
	case p.idle():
		return cascade(runs, func(sum float64, next *version.Run) bool { return p.levelFor(sum) >= p.levelOf(next) })
	}
	// The runs that flushes made, each about one table long, gather until there are enough.
	flushed := slices.IndexFunc(runs, func(run *version.Run) bool { return rawBytes(run.Tables...) > 2*p.space.tableBytes })
	if flushed < 0 {
		flushed = len(runs)
	}
	isDue := func(sum float64, next *version.Run) bool { return busyLevelRatio*sum >= compensatedSize(next) }
	if flushed < p.runLimits.trigger {
		return cascade(runs[flushed:], isDue)
	}
	// A much larger run is left to a later sweep: the flushed runs stay until the
	// sweep's end, and every scan would have to read them for that long.
	sum := compensatedSize(runs[:flushed]...)
	end, limit := flushed, 4*sum
	for ; end < len(runs) && isDue(sum, runs[end]) && compensatedSize(runs[end]) <= limit; end++ {
		sum += compensatedSize(runs[end])
	}
	return runs[:end]
}

// cascade returns neighbouring runs to merge. It starts from the newest that it can,
// and takes in the next older run for as long as isDue says that their sum belongs there.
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
func (p *picker) similarRuns(runs []*version.Run, t tiers) (cheapest []*version.Run) {
	fewest := usualTiers.width // that are worth a merge
	for first := 0; first+fewest <= len(runs); first++ {
		end := first + 1
		for end < len(runs) && compensatedSize(runs[end]) <= 2*compensatedSize(runs[first:end]...)/float64(end-first) {
			end++
		}
		if end-first >= t.width {
			return runs[first:end]
		}
		if window := runs[first:][:fewest]; cheapest == nil || compensatedSize(window...) < compensatedSize(cheapest...) {
			cheapest = window
		}
	}
	if len(p.Runs) > t.maxRuns {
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
		p.tiered && !p.defersMerges() && len(p.Runs) >= usualTiers.width && size > 2*compensatedSize(oldest)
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
