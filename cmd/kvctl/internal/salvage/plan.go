package salvage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// plan is the files to replay.
type plan struct {
	settings manifest.Settings
	tables   []manifest.Table // any with range tombstones come first
	logs     []manifest.Log
	// ordered means that an intact manifest listed the files, oldest first. Otherwise
	// they are all those in the directory, and only their numbers are known.
	ordered bool
}

func (s *salvager) makePlan() (*plan, error) {
	found, err := s.listFiles()
	if err != nil {
		return nil, err
	}
	path := vfs.Join(s.dir, manifest.Name)
	_, m, err := manifest.Load(s.fs, s.dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if len(found.tables)+len(found.logs) == 0 {
			return nil, fmt.Errorf("no store in %s", s.dir)
		}
		s.report(path, allKeys, "the file is missing, "+noManifest)
		return found, s.chooseTables(found, &remains{})
	case ignoreCorruption(err) != nil:
		return nil, err
	}
	loads := err == nil && !s.fs.failed[path]
	r, err := s.readRemains(path)
	if err != nil {
		return nil, err
	}
	if loads {
		if stale, err := s.isStale(m, found, r.endsDamaged); err != nil || !stale {
			return listedPlan(m), err
		}
		r.knowsIngests = false
	}
	s.report(path, allKeys, "the file is corrupt or truncated, "+noManifest)
	found.settings = r.settings
	found.logs = slices.DeleteFunc(found.logs, func(log manifest.Log) bool { return log.Number < r.oldestLog })
	return found, s.chooseTables(found, r)
}

// A table that a compaction replaced looks like any other, and a lost one leaves
// no trace. So without the manifest, any key may be wrong.
const noManifest = "so a lost or left-over table would go unnoticed"

func listedPlan(m *manifest.Edit) *plan {
	depth := func(t manifest.Table) int {
		if t.Ranges {
			return math.MaxInt
		}
		return t.Level
	}
	slices.SortStableFunc(m.Added, func(a, b manifest.Table) int {
		return cmp.Or(cmp.Compare(depth(b), depth(a)), cmp.Compare(cmp.Or(a.Run, a.Number), cmp.Or(b.Run, b.Number)))
	})
	return &plan{settings: m.Settings, tables: m.Added, logs: m.Logs, ordered: true}
}

// listFiles returns all the directory's tables and logs, and surveys the logs.
func (s *salvager) listFiles() (*plan, error) {
	names, err := s.fs.List(s.dir)
	// The names are sorted as text. A stable sort by length puts them in numeric order.
	slices.SortStableFunc(names, func(a, b string) int { return len(a) - len(b) })
	found := &plan{}
	for _, name := range names {
		if number, ext, ok := manifest.ParseFileName(name); ok && ext == manifest.TableExt {
			found.tables = append(found.tables, manifest.Table{Number: number})
		} else if ok && err == nil {
			found.logs = append(found.logs, manifest.Log{Number: number})
			s.logs[number], err = s.surveyLog(number)
		}
	}
	return found, err
}

// isStale reports whether the files show edits that the manifest has lost: a later log is
// in use, the logs go on from an ingest that it does not have, or a file is gone and a
// later one may have replaced it.
func (s *salvager) isStale(m *manifest.Edit, found *plan, endsDamaged bool) (bool, error) {
	if s.logs[m.Logs[0].Number].opening > m.FlushedSeq+1 {
		return true, nil
	}
	listed, present := (&plan{tables: m.Added, logs: m.Logs}).numbers(), found.numbers()
	var oldestGone uint64 = math.MaxUint64
	for number := range listed {
		if !present[number] {
			oldestGone = min(oldestGone, number)
		}
	}
	for _, log := range found.logs {
		if log.Number > m.Logs[len(m.Logs)-1].Number && s.logs[log.Number].used || !listed[log.Number] && log.Number > oldestGone {
			return true, nil
		}
	}
	var ingested []manifest.Table
	for _, t := range found.tables {
		if listed[t.Number] || t.Number < oldestGone {
			continue
		}
		survey, err := s.surveyTable(t.Number)
		switch {
		case err != nil || endsDamaged:
			return true, err
		case survey.isIngestedAfter(m.FlushedSeq):
			ingested = append(ingested, t)
		case survey.whole:
			return true, nil
		}
	}
	// Most likely a crash cut that ingest short. But with a file gone, a lost edit that
	// committed it cannot be ruled out.
	for _, t := range ingested {
		s.report(s.path(t.Number, manifest.TableExt), allKeys, "it was left out, since the manifest does not show that its ingest committed")
	}
	return false, nil
}

func (p *plan) numbers() map[uint64]bool {
	numbers := map[uint64]bool{}
	for _, t := range p.tables {
		numbers[t.Number] = true
	}
	for _, log := range p.logs {
		numbers[log.Number] = true
	}
	return numbers
}

// remains is what the readable records of a manifest say.
type remains struct {
	settings  manifest.Settings
	oldestLog uint64
	// obsolete has the tables that were replaced, by fingerprint, since a number can be reused.
	obsolete   map[uint32]bool
	flushedSeq uint64
	// knowsIngests means that no lost record can have committed an ingest beyond flushedSeq.
	knowsIngests bool
	endsDamaged  bool
}

func (s *salvager) readRemains(path string) (*remains, error) {
	r := &remains{obsolete: map[uint32]bool{}}
	fingerprints := map[uint64]uint32{}
	return r, wal.Walk(s.fs, path, func(part wal.Part) error {
		e, err := manifest.ParseEdit(path, part.Offset, part.Payload)
		r.endsDamaged = err != nil || part.Kind == wal.Damaged || part.Kind == wal.Zeros && s.fs.failed[path]
		r.knowsIngests = !r.endsDamaged && (r.knowsIngests || e.FlushedSeq > 0)
		if err != nil {
			return ignoreCorruption(err)
		}
		r.settings = cmp.Or(e.Settings, r.settings)
		r.oldestLog = max(r.oldestLog, e.OldestLog)
		r.flushedSeq = max(r.flushedSeq, e.FlushedSeq)
		for _, number := range e.Removed {
			if fingerprint, ok := fingerprints[number]; ok {
				r.obsolete[fingerprint] = true
			}
		}
		for _, t := range e.Added {
			fingerprints[t.Number] = t.Fingerprint
			delete(r.obsolete, t.Fingerprint) // a trivial move removes and adds the same table
		}
		return nil
	})
}

// chooseTables takes out of a directory's tables those that cannot be part of the store,
// and puts the range tombstones first.
func (s *salvager) chooseTables(p *plan, r *remains) error {
	lastSeq := s.lastCommitted(p, r)
	var ranges, others []manifest.Table
	for _, t := range p.tables {
		survey, err := s.surveyTable(t.Number)
		t.Ranges = survey.hasRanges
		switch {
		case err != nil:
			return err
		case survey.whole && r.obsolete[survey.fingerprint]:
		case survey.isIngestedAfter(lastSeq) || survey.maxSeq > lastSeq && (t.Ranges || !survey.whole):
			s.report(s.path(t.Number, manifest.TableExt), nil, "it was left out, since its ingest never committed")
		case t.Ranges && survey.whole:
			ranges = []manifest.Table{t} // each replaces the one before
		case t.Ranges:
			ranges = append(ranges, t) // it may have been unfinished, and then replaced nothing
		default:
			others = append(others, t)
		}
	}
	p.tables = slices.Concat(ranges, others)
	return nil
}

// lastCommitted returns a sequence number that only an ingest which never committed can be
// beyond. A commit moves the store past the ingest's numbers, both in the manifest and in
// the records of the newest log.
func (s *salvager) lastCommitted(p *plan, r *remains) uint64 {
	seq, known := r.flushedSeq, r.knowsIngests
	for i, log := range p.logs {
		last := s.logs[log.Number].lastSeq
		seq = max(seq, last)
		known = known || i == len(p.logs)-1 && last > 0
	}
	if !known {
		return math.MaxUint64
	}
	return seq
}

// readPoint is the present, with the range tombstones of the plan's logs.
func (s *salvager) readPoint(p *plan) entry.ReadPoint {
	at := entry.Latest
	at.Now = entry.Now()
	for _, log := range p.logs {
		at.Ranges = at.Ranges.Union(s.logs[log.Number].ranges)
	}
	return at
}

func (s *salvager) path(number uint64, ext string) string {
	return vfs.Join(s.dir, manifest.FileName(number, ext))
}

func ignoreCorruption(err error) error {
	if errors.Is(err, corruption.ErrCorrupt) {
		return nil
	}
	return err
}
