package compaction

import (
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/version"
)

// This file is the part of the policy that frees space which no merge would reach.

const (
	// A table is rewritten once this share of it is garbage, or the smaller on a disk
	// that is short of space.
	garbageShare, shortGarbageShare = 1.0 / 4, 1.0 / 16
	// Beyond this many range tombstones, the tables under them are rewritten, so that
	// they can be dropped. They take memory, and each change to them writes them all.
	maxRangeTombstones = 32 << 10
	// A table that will have wholly expired within this many milliseconds is left for that.
	expiryPatience = 10_000
)

// oldest returns the oldest reader's point, with the range tombstones that are durable.
func (p *picker) oldest() entry.ReadPoint {
	return entry.ReadPoint{Seq: min(p.oldestReader.Seq, p.FlushedSeq()), Now: p.oldestReader.Now, Ranges: p.Ranges()}
}

// deadTables returns those that can go without being read: all under range tombstones,
// or all expired with nothing older that would show in their place.
func (p *picker) deadTables() (dead []*version.Table) {
	at := p.oldest()
	for i, run := range p.Runs {
		for _, t := range run.Tables {
			isUnder := func(older *version.Run) bool { return len(older.Overlapping(t.Span())) > 0 }
			if t.IsDeleted(at) || t.ExpiredShare(at.Now) == 1 && !slices.ContainsFunc(p.Runs[i+1:], isUnder) {
				dead = append(dead, t)
			}
		}
	}
	return dead
}

// rangeGarbage remembers what range tombstones delete in each table, which is slow to work out.
type rangeGarbage struct {
	ranges  *entry.RangeTombstones
	seq     uint64
	byTable map[uint64]deletedPart
}

type deletedPart struct {
	share      float64
	tombstones int
}

func (g *rangeGarbage) in(t *version.Table, at entry.ReadPoint) deletedPart {
	if at.Ranges == nil {
		return deletedPart{}
	}
	if g.ranges != at.Ranges || g.seq != at.Seq {
		*g = rangeGarbage{at.Ranges, at.Seq, map[uint64]deletedPart{}}
	}
	part, ok := g.byTable[t.Number]
	if !ok {
		deleted, tombstones, _ := t.DeletedIn(entry.Range{}, at) // the rewrite will report any error
		part = deletedPart{deleted.Bytes / float64(t.RawBytes+1), tombstones}
		g.byTable[t.Number] = part
	}
	return part
}

func (p *picker) expiredShare(t *version.Table) float64 {
	share := t.ExpiredShare(p.oldestReader.Now)
	if share < 1 && t.ExpiredShare(p.oldestReader.Now+expiryPatience) == 1 && !p.space.isShort() {
		return 0
	}
	return share
}

// mostGarbage returns a sweep that rewrites the table with the most garbage, if that is enough.
func (p *picker) mostGarbage() *sweep {
	// While writes go on, merges drop most of what expires, at no extra cost.
	var expiredBytes float64
	for t := range p.Tables() {
		expiredBytes += p.expiredShare(t) * float64(t.Size)
	}
	minShare := garbageShare
	if p.space.isShort() {
		minShare = shortGarbageShare
	}
	countsExpired := p.idle() || expiredBytes > minShare*float64(runBytes(p.Runs...))
	tooManyRanges := p.RangeTable != nil && p.RangeTable.Entries > maxRangeTombstones
	defersMerges := p.defersMerges()

	return p.rewriteWorst(minShare, func(run *version.Run, t *version.Table) float64 {
		deleted := p.rangeGarbage.in(t, p.oldest())
		share := deleted.share
		if tooManyRanges {
			share += float64(deleted.tombstones)
		}
		if countsExpired {
			share += p.expiredShare(t)
		}
		// These were kept for snapshots that have since closed, or came by a trivial move.
		switch stale := float64(t.StaleBytes) / float64(t.RawBytes+1); {
		case t.MaxSeq > p.oldestReader.Seq:
		case run == p.Runs[len(p.Runs)-1]:
			share += max(stale, float64(t.Tombstones)/float64(t.Entries))
		case defersMerges:
			share += stale
		}
		return share
	})
}

// rewriteWorst returns a sweep that rewrites the table with the largest share of garbage, or nil if
// none reaches minShare. Of several that tie, it takes the oldest. The sweep also takes in the
// table's small neighbours, so that such tables do not pile up.
func (p *picker) rewriteWorst(minShare float64, shareOf func(*version.Run, *version.Table) float64) *sweep {
	var run *version.Run
	position := 0
	for _, candidate := range p.Runs {
		for i, t := range candidate.Tables {
			if share := shareOf(candidate, t); share >= minShare {
				minShare, run, position = share, candidate, i
			}
		}
	}
	if run == nil {
		return nil
	}
	span := run.Tables[position].Span()
	for _, t := range run.Tables[max(position-1, 0):min(position+2, len(run.Tables))] {
		if p.isSmall(t) {
			span = span.Join(t.Span())
		}
	}
	s := p.newSweep([]*version.Run{run}, span)
	s.rewrite = true
	return s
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
			droppable = droppable || t.Tombstones+t.StaleBytes > 0 && t.MaxSeq <= p.oldestReader.Seq ||
				t.ExpiredShare(p.oldestReader.Now) > 0 || p.rangeGarbage.in(t, p.oldest()).tombstones > 0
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

// memtableGarbage is what one memtable, up to a sequence number, makes obsolete in tables.
type memtableGarbage struct {
	log, seq      uint64
	obsoleteBytes int64 // by puts and deletes
	ranges        *entry.RangeTombstones
	rangeBytes    int64
}

// memtableWastesSpace reports whether what the memtable makes obsolete is over a
// quarter of the tables, or its range tombstones alone would free a whole table. Once
// writes have stopped, its own log counts too.
func (p *picker) memtableWastesSpace() bool {
	m, g := p.Active(), &p.memtableGarbage
	if p.recentWrites > busyWrites || m.Size() == 0 {
		return false
	}
	if p.idle() && (p.space.isShort() || m.Size() >= p.space.tableBytes/4*3 || m != p.Memtables[0]) {
		return true // the next log is made early, and a store at rest should not keep it
	}
	if m.LogNumber != g.log {
		*g = memtableGarbage{log: m.LogNumber}
	}
	if last := m.LastSeq(); last > g.seq {
		older := newOtherRuns(p.Runs)
		for e := range m.Since(g.seq) {
			if m.IsFirstOfKey(e) {
				g.obsoleteBytes += older.obsoleteBytes(e)
			}
			last = max(last, e.Seq)
		}
		g.seq = last
	}
	if ranges := m.Ranges(); ranges != g.ranges {
		g.ranges, g.rangeBytes = ranges, 0
		for t := range p.Tables() {
			deleted, _, _ := t.DeletedIn(entry.Range{}, entry.ReadPoint{Seq: entry.Latest.Seq, Ranges: ranges})
			g.rangeBytes += int64(deleted.Bytes / float64(t.RawBytes+1) * float64(t.Size))
		}
	}
	waste := g.obsoleteBytes + g.rangeBytes
	if p.idle() {
		waste += m.LogEnd().Length
	}
	return waste > max(runBytes(p.Runs...)/4, p.space.tableBytes/512) || g.rangeBytes > p.space.tableBytes/4
}
