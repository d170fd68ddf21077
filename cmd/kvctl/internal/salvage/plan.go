package salvage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// plan is the files to replay.
type plan struct {
	settings manifest.Settings
	tables   []manifest.Table
	logs     []manifest.Log
	// ordered means that an intact manifest listed the files, oldest first. Otherwise
	// they are all those in the directory, and only their numbers are known.
	ordered  bool
	obsolete map[uint32]bool // fingerprints of tables that are known to be replaced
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
		return found, nil
	case err != nil && !errors.Is(err, corruption.ErrCorrupt):
		return nil, err
	case err == nil && !s.fs.failed[path] && !s.isStale(m, found):
		tables := m.Added
		slices.SortStableFunc(tables, func(a, b manifest.Table) int { return cmp.Compare(b.Level, a.Level) })
		return &plan{settings: m.Settings, tables: tables, logs: m.Logs, ordered: true}, nil
	}
	s.report(path, allKeys, "the file is corrupt or truncated, "+noManifest)
	return found, s.readCorruptManifest(path, found)
}

// A table that a compaction replaced looks like any other, and a lost one leaves
// no trace. So without the manifest, any key may be wrong.
const noManifest = "so a lost or left-over table would go unnoticed"

func (s *salvager) listFiles() (*plan, error) {
	names, err := s.fs.List(s.dir)
	// The names are sorted as text. A stable sort by length puts them in numeric order.
	slices.SortStableFunc(names, func(a, b string) int { return len(a) - len(b) })
	found := &plan{obsolete: map[uint32]bool{}}
	for _, name := range names {
		if number, ext, ok := manifest.ParseFileName(name); ok && ext == manifest.TableExt {
			found.tables = append(found.tables, manifest.Table{Number: number})
		} else if ok {
			found.logs = append(found.logs, manifest.Log{Number: number})
		}
	}
	return found, err
}

// isStale reports whether the files show edits that the manifest has lost: a
// later log is in use, or a file is gone and a later one may have replaced it.
func (s *salvager) isStale(m *manifest.Edit, found *plan) bool {
	logs := m.Logs
	for _, log := range found.logs {
		if log.Number > logs[len(logs)-1].Number && s.hasRecords(log.Number) {
			return true
		}
	}
	gone := (&plan{tables: m.Added, logs: logs}).numbers()
	var newestUnnamed uint64
	for number := range found.numbers() {
		if !gone[number] {
			newestUnnamed = max(newestUnnamed, number)
		}
		delete(gone, number)
	}
	for number := range gone {
		if number < newestUnnamed {
			return true
		}
	}
	return false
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

// hasRecords reports whether anything may follow a log's header.
func (s *salvager) hasRecords(number uint64) bool {
	var size int64
	err := wal.Walk(s.fs, s.path(number, manifest.LogExt), func(part wal.Part) error {
		size += part.Length
		return nil
	})
	return err != nil || size > wal.HeaderBytes
}

// readCorruptManifest recovers the settings, and learns which files are
// obsolete. It identifies tables by fingerprint, since a number can be reused.
func (s *salvager) readCorruptManifest(path string, p *plan) error {
	fingerprints := map[uint64]uint32{}
	return wal.Walk(s.fs, path, func(part wal.Part) error {
		e, err := manifest.ParseEdit(path, part.Offset, part.Payload)
		if err != nil {
			return ignoreCorruption(err)
		}
		p.settings = cmp.Or(e.Settings, p.settings)
		p.logs = slices.DeleteFunc(p.logs, func(log manifest.Log) bool { return log.Number < e.OldestLog })
		for _, number := range e.Removed {
			if fingerprint, ok := fingerprints[number]; ok {
				p.obsolete[fingerprint] = true
			}
		}
		for _, t := range e.Added {
			fingerprints[t.Number] = t.Fingerprint
			delete(p.obsolete, t.Fingerprint) // a trivial move removes and adds the same table
		}
		return nil
	})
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
