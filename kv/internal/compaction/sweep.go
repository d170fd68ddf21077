package compaction

import (
	"bytes"
	"slices"

	"github.com/siftkv/siftkv/kv/internal/version"
)

// sweep merges neighbouring runs into the oldest of them, the target, one slice of
// the key range at a time. Each slice is published and frees its inputs, so a sweep
// needs little free space, and other work can run between slices.
//
// A table of a newer run can cover many slices, and stays until the last of them.
// Meanwhile its keys are in the target too. Readers meet the newest version first, so
// a sweep can be dropped at any point. But a run in between may have an older version
// than the target's, and the target's may have lost its sequence number.
type sweep struct {
	runs      []version.RunID // newest first
	span      version.Span
	rewrite   bool // every table in the span, even one that no newer key falls in
	requested bool // by a call of Compact, which also advances it

	level int    // the level to move the target to before merging, or 0 to leave it
	from  []byte // the keys below this are done
	spent int64  // the bytes merged so far; the sweep with the fewest goes next
}

// plan is one step of work, which ends in one edit.
type plan struct {
	flush bool   // have the active memtable flushed, and nothing else
	moves []move // trivial moves, and nothing else
	sweep *sweep // that this step belongs to, if any

	// A merge reads what its inputs have in span, and replaces the removed tables. With no
	// inputs, those are only removed.
	memtables []*version.Memtable
	runs      []*version.Run // newest first
	span      version.Span
	removed   []*version.Table
	to        version.RunID
	above     []*version.Run // the runs newer than the sweep's, if it is worth leaving out what they hide

	// An output table ends at this size before compression. If zone is set, it also
	// ends between two keys for which zone returns different numbers.
	tableBytes int64
	zone       func(key []byte) int
}

// move puts tables in another run without rewriting them.
type move struct {
	tables []*version.Table
	to     version.RunID
}

func (p *picker) newSweep(runs []*version.Run, span version.Span) *sweep {
	s := &sweep{span: span, from: span.Low}
	for _, run := range runs {
		s.runs = append(s.runs, run.RunID)
	}
	// Under leveled compaction, a target on level 0 takes a level if one is free.
	target := runs[len(runs)-1]
	if older := p.Runs[p.NewerThan(target.RunID)+1:]; target.Level == 0 && !p.tiered {
		s.level = version.LastLevel
		if len(older) > 0 {
			s.level = max(0, older[0].Level-1)
		}
		// A run that another sweep has emptied is still that sweep's, so its level is not free.
		for _, other := range p.sweeps {
			s.level = min(s.level, max(0, other.runs[0].Level-1))
		}
	}
	return s
}

func (p *picker) begin(s *sweep) {
	for _, other := range p.sweeps {
		s.spent = max(s.spent, other.spent)
	}
	p.sweeps = append(p.sweeps, s)
}

func (p *picker) end(s *sweep) {
	p.sweeps = slices.DeleteFunc(p.sweeps, func(other *sweep) bool { return other == s })
}

// beginRequested drops all other sweeps for one that puts all of span on the last level.
func (p *picker) beginRequested(span version.Span) *sweep {
	s := &sweep{runs: []version.RunID{{Level: version.LastLevel}}}
	if len(p.Runs) > 0 {
		s = p.newSweep(p.Runs, span)
	}
	s.rewrite, s.requested, s.level = true, true, version.LastLevel
	p.sweeps = []*sweep{s}
	return s
}

func (p *picker) isSmall(t *version.Table) bool { return t.RawBytes < p.space.tableBytes/4 }

func rawBytes(tables ...*version.Table) (sum int64) {
	for _, t := range tables {
		sum += t.RawBytes
	}
	return sum
}

// advance returns a sweep's next step. Once it is done, that step is empty.
func (p *picker) advance(s *sweep) (*plan, error) {
	next, err := p.nextStep(s)
	if next == nil {
		p.end(s)
		return &plan{}, err
	}
	next.sweep = s
	return next, nil
}

func (p *picker) nextStep(s *sweep) (*plan, error) {
	targetID := &s.runs[len(s.runs)-1]
	if s.level > targetID.Level {
		target := p.within([]version.RunID{*targetID}, version.Span{Endless: true})
		*targetID = version.RunID{Level: s.level}
		if len(target) > 0 {
			return &plan{moves: []move{{target[0].Tables, *targetID}}}, nil
		}
	}
	runs := p.within(s.runs, s.span)
	newer := runs
	var target *version.Run
	if len(runs) > 0 && runs[len(runs)-1].RunID == *targetID {
		newer, target = runs[:len(runs)-1], runs[len(runs)-1]
	}
	if split := p.splitAtEdges(newer, s.span); split != nil {
		return split, nil
	}
	low, err := firstKey(newer, target, s)
	if low == nil {
		return nil, err
	}
	if t := p.movable(newer, runs, low); t != nil && !s.rewrite {
		s.from = append(bytes.Clone(t.Largest), 0)
		return &plan{moves: []move{{[]*version.Table{t}, *targetID}}}, nil
	}
	span, size := p.slice(runs, target, low)
	s.from = append(bytes.Clone(span.High), 0)
	s.spent += size
	// Outputs of equal size leave no small table over.
	outputs := max(1, (size+p.space.tableBytes*3/4)/p.space.tableBytes)
	next := &plan{span: span, to: *targetID, removed: finishedTables(newer, span.High), tableBytes: max(size/outputs*9/8, p.space.tableBytes/2)}
	for _, run := range runs {
		if tables := run.Overlapping(span); len(tables) > 0 {
			next.runs = append(next.runs, version.NewRun(run.RunID, tables))
		}
	}
	if target != nil {
		next.removed = append(next.removed, target.Overlapping(span)...)
	}
	if version.HasLargeValues(p.Runs...) {
		next.above = p.Runs[:p.NewerThan(s.runs[0])]
	}
	return next, nil
}

// within returns what is left of some runs in a span.
func (p *picker) within(ids []version.RunID, span version.Span) (runs []*version.Run) {
	for _, run := range p.Runs {
		switch tables := run.Overlapping(span); {
		case len(tables) == 0 || !slices.Contains(ids, run.RunID):
		case len(tables) == len(run.Tables):
			runs = append(runs, run)
		default:
			runs = append(runs, version.NewRun(run.RunID, tables))
		}
	}
	return runs
}

// splitAtEdges rewrites in place a table that reaches beyond the span. The sweep can
// then take the piece inside, and leave the rest of the store alone.
func (p *picker) splitAtEdges(runs []*version.Run, span version.Span) *plan {
	for _, run := range runs {
		for _, t := range []*version.Table{run.Tables[0], run.Tables[len(run.Tables)-1]} {
			if span.Side(t.Smallest) != 0 || span.Side(t.Largest) != 0 {
				input := version.NewRun(run.RunID, []*version.Table{t})
				return &plan{runs: []*version.Run{input}, span: t.Span(), removed: input.Tables, to: run.RunID, tableBytes: t.RawBytes, zone: span.Side}
			}
		}
	}
	return nil
}

// firstKey returns the next key that the sweep has to deal with, or nil. Tables of the
// target that come before it are never touched.
func firstKey(newer []*version.Run, target *version.Run, s *sweep) ([]byte, error) {
	if s.rewrite && target != nil {
		newer = append(slices.Clip(newer), target)
	}
	var it version.Iterator
	it.Reset(nil, newer, version.Scan{Span: version.Span{Low: s.from, Endless: true}})
	defer it.Close()
	if e := it.SeekGE(s.from); e != nil && s.span.Side(e.Key) == 0 {
		return append([]byte{}, e.Key...), nil
	}
	return nil, it.Err()
}

// movable returns the newer table that starts at low, if it overlaps no other and is
// worth keeping as it is. Keys that are written in order are thus never rewritten.
func (p *picker) movable(newer, all []*version.Run, low []byte) *version.Table {
	for _, run := range newer {
		if t := run.Find(low).Table; bytes.Equal(t.Smallest, low) && !p.isSmall(t) {
			overlaps := func(other *version.Run) bool { return other != run && len(other.Overlapping(t.Span())) > 0 }
			if !slices.ContainsFunc(all, overlaps) {
				return t
			}
		}
	}
	return nil
}

// slice returns the keys to merge next, and about how many bytes they have. It ends
// where the first table does, but takes whole tables of the target, and goes on over
// small amounts that would otherwise make small tables.
func (p *picker) slice(runs []*version.Run, target *version.Run, low []byte) (span version.Span, size int64) {
	span.Low = low
	if target != nil {
		i, _ := target.Within(version.Span{Low: low, High: low})
		if i > 0 && p.isSmall(target.Tables[i-1]) {
			i--
		}
		if i < len(target.Tables) && bytes.Compare(target.Tables[i].Smallest, low) < 0 {
			span.Low = target.Tables[i].Smallest
		}
	}
	for from := low; size < 2*p.space.tableBytes; from = append(bytes.Clone(span.High), 0) {
		high := nextTableEnd(runs, target, from)
		if high == nil {
			break
		}
		larger := bytesBetween(runs, version.Span{Low: span.Low, High: high})
		if span.High != nil && larger-size >= p.space.tableBytes/4 {
			break
		}
		span.High, size = high, larger
	}
	return span, size
}

// nextTableEnd returns the first key from a given one on at which a table ends and no
// table of the target goes on, or nil.
func nextTableEnd(runs []*version.Run, target *version.Run, from []byte) (end []byte) {
	for _, run := range runs {
		if t := run.Find(from).Table; bytes.Compare(t.Largest, from) >= 0 && (end == nil || bytes.Compare(t.Largest, end) < 0) {
			end = append([]byte{}, t.Largest...)
		}
	}
	if end != nil && target != nil {
		if at := target.Find(end); at.InRange {
			return append([]byte{}, at.Table.Largest...)
		}
	}
	return end
}

func bytesBetween(runs []*version.Run, span version.Span) (sum int64) {
	for _, run := range runs {
		for _, t := range run.Overlapping(span) {
			_, size, _ := t.Between(span.Low, span.High) // the merge will report any error
			sum += size
		}
	}
	return sum
}

// finishedTables returns the tables whose keys all lie at or below high. One that overlaps
// an older table which is not finished must stay, or that one's versions would show.
func finishedTables(runs []*version.Run, high []byte) (finished []*version.Table) {
	var staying []*version.Table
	for _, run := range slices.Backward(runs) {
		for _, t := range run.Overlapping(version.Span{High: high}) {
			overlaps := func(older *version.Table) bool {
				return bytes.Compare(older.Smallest, t.Largest) <= 0 && bytes.Compare(t.Smallest, older.Largest) <= 0
			}
			if bytes.Compare(t.Largest, high) > 0 || slices.ContainsFunc(staying, overlaps) {
				staying = append(staying, t)
			} else {
				finished = append(finished, t)
			}
		}
	}
	return finished
}

// backlog returns the bytes of the tables that the sweeps under way have yet to pass.
func (p *picker) backlog() (sum int64) {
	for _, s := range p.sweeps {
		rest := s.span
		rest.Low = s.from
		for _, run := range p.Runs {
			if slices.Contains(s.runs, run.RunID) {
				sum += diskBytes(run.Overlapping(rest))
			}
		}
	}
	return sum
}
