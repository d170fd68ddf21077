package compaction

import (
	"time"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/version"
)

// This file is the policy for a store of large values. They cost the most to rewrite, and
// gain the least from it: their keys are in memory, so one more run costs a lookup no read.
// So merges are put off, and space is freed table by table, as other stores free blob files.

const (
	// A merge takes as long for this many bytes as a lookup takes to pass over one run.
	bytesPerVisit = 10
	// A merge at rest takes nothing from writers, so far fewer reads are worth one.
	bytesPerVisitAtRest = 32 * bytesPerVisit
	// Tables are rewritten while newer runs hide more than this share of the store. Writes
	// that go on will hide more of each table, so waiting saves copying.
	hiddenShareAtRest, busyHiddenShare = 1.0 / 12, 1.0 / 2
	// A table with this share hidden costs next to nothing to rewrite.
	nearlyAllHidden = 15.0 / 16
)

var wideTiers = tiers{width: 32, maxRuns: 40}

// defersMerges reports whether to merge only in wideTiers. That ends once the extra runs have
// cost readers as much as a merge will, and begins again when the usual policy has done its work.
// It also ends before runs of small values would slow writers down.
func (p *picker) defersMerges() bool {
	worth := int64(bytesPerVisit)
	if p.idle() {
		worth = bytesPerVisitAtRest
	}
	return version.HasLargeValues(p.Runs...) && smallValueRuns(p.Version) < p.runLimits.slow &&
		worth*(p.visits-p.visitsPaid) < runBytes(p.Runs...)
}

// hiddenGarbage is the share of each table that newer runs hide from every reader.
type hiddenGarbage struct {
	byTable map[uint64]float64
	seq     uint64    // of the oldest reader when it was measured
	nextAt  time.Time // until then, a busy store makes do with it
}

// measure looks a sample of each table's keys up in the newer runs, until stop is closed.
func (g *hiddenGarbage) measure(runs []*version.Run, oldest entry.ReadPoint, stop <-chan struct{}) {
	const samples, restPerWork = 64, 20
	start := time.Now()
	g.byTable, g.seq = map[uint64]float64{}, oldest.Seq
	for i := 1; i < len(runs); i++ {
		newer := newOtherRuns(runs[:i])
		for _, t := range runs[i].Tables {
			select {
			case <-stop:
				return
			default:
			}
			// Keys that cannot be read count as not hidden.
			_ = t.SampleKeys(samples, func(key []byte) {
				if newer.hides(key, oldest) {
					g.byTable[t.Number] += 1.0 / samples
				}
			})
		}
	}
	g.nextAt = time.Now().Add(restPerWork * time.Since(start))
}

// mostHidden returns a sweep that rewrites the table of which newer runs hide the most, if that is due.
func (p *picker) mostHidden() *sweep {
	if !version.HasLargeValues(p.Runs...) {
		return nil
	}
	g := &p.hiddenGarbage
	// Measuring loads every index, which a process that opens the store only briefly should be spared.
	isDue := p.idle() || p.flushedBytes > 0 && !time.Now().Before(g.nextAt)
	if oldest := p.oldest(); isDue && oldest.Seq != g.seq {
		g.measure(p.Runs, oldest, p.stop)
	}
	var hiddenBytes float64
	for t := range p.Tables() {
		hiddenBytes += g.byTable[t.Number] * float64(t.Size)
	}
	allowed := busyHiddenShare
	if p.idle() {
		allowed = hiddenShareAtRest
	}
	minShare := nearlyAllHidden
	if hiddenBytes > allowed*float64(runBytes(p.Runs...)) {
		minShare = 0
	}
	return p.rewriteWorst(minShare, func(_ *version.Run, t *version.Table) float64 { return g.byTable[t.Number] })
}
