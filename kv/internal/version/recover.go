package version

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/wal"
)

// load reads the manifest, opens its tables and replays its logs into memtables.
// It changes no file. The names are all those in the directory.
func (s *Set) load(names []string) error {
	m, store, err := manifest.Load(s.Dir, s.Dir.Name)
	if err != nil {
		return err
	}
	s.manifest = m
	s.manifestLength.Store(m.End().Length)
	if err := store.Settings.Validate(); err != nil {
		return corruption.At(m.Path, 0, "%v", err)
	}
	store.Settings = store.Settings.Or(defaultSettings)
	s.Settings = s.Settings.Or(store.Settings)
	tables, err := s.openTables(store.Added)
	if err != nil {
		return err
	}
	v, err := (&Version{files: s.files}).apply(store, tables)
	if err != nil {
		return corruption.At(m.Path, 0, "%v", err)
	}
	s.LastSeq.Store(store.FlushedSeq)
	for i, memtable := range slices.Backward(v.Memtables) {
		if err := s.replay(v, i); err != nil {
			return err
		}
		memtable.Frozen.Store(i > 0)
	}
	v.activate()
	s.current.Store(v)
	return s.findOrphans(v, names)
}

// openTables opens several at a time if there are many.
func (s *Set) openTables(listed []manifest.Table) ([]*Table, error) {
	const tablesEach, maxHelpers = 32, 7
	tables, errs := make([]*Table, len(listed)), make([]error, len(listed))
	var taken atomic.Int64
	open := func() {
		for i := int(taken.Add(1) - 1); i < len(listed); i = int(taken.Add(1) - 1) {
			tables[i], errs[i] = s.openListed(listed[i])
		}
	}
	var helpers sync.WaitGroup
	for range min(len(listed)/tablesEach, maxHelpers) {
		helpers.Go(open)
	}
	open()
	helpers.Wait()
	return tables, cmp.Or(errs...)
}

// replay adds the entries of v's log i to its memtable.
func (s *Set) replay(v *Version, i int) (err error) {
	m, seq := v.Memtables[i], s.LastSeq.Load()
	path, afterGap := s.Dir.Path(m.LogName()), false
	m.foundEnd, err = s.readLog(v.logs[i], func(offset int64, record []byte) error {
		if afterGap {
			return nil
		}
		if len(record) >= 8 && binary.LittleEndian.Uint64(record) == seq+1 {
			return entry.ReadRecord(path, offset, record, func(e *entry.Entry) {
				seq = e.Seq
				m.Add(e)
			})
		}
		if offset > wal.HeaderBytes || i == len(v.logs)-1 {
			return corruption.At(path, offset, "the record does not follow sequence number %d", seq)
		}
		// A power cut can take the end of one log and spare the next, unless that was synced.
		if v.logs[i].Synced == wal.HeaderBytes {
			afterGap = true
			return nil
		}
		before := v.Memtables[i+1]
		return corruption.At(s.Dir.Path(before.LogName()), before.foundEnd.Offset, "bad or missing record, which %s should follow", m.LogName())
	})
	if afterGap {
		m.foundEnd = m.foundEnd.WithoutRecords()
	}
	s.LastSeq.Store(seq)
	return err
}

// readLog reads a log, and checks that it is as long as the manifest says.
func (f *files) readLog(log manifest.Log, visit func(offset int64, record []byte) error) (wal.End, error) {
	name := manifest.FileName(log.Number, manifest.LogExt)
	end, err := wal.Read(f.Dir, f.Dir.Path(name), visit)
	switch {
	case err != nil:
		return end, f.orMissing(name, err)
	case end.Offset < log.Synced:
		err = corruption.At(f.Dir.Path(name), end.Offset, "bad or missing record, in a log that was synced up to offset %d", log.Synced)
	case end.Length < log.Length:
		err = corruption.At(f.Dir.Path(name), end.Length, "the log is cut short of its %d bytes, or %s has lost its end", log.Length, manifest.Name)
	}
	return end, err
}

// findOrphans lists the logs and tables that are not in v, as a crash leaves them.
func (s *Set) findOrphans(v *Version, names []string) error {
	live := v.fileNames()
	for _, name := range names {
		number, ext, ok := manifest.ParseFileName(name)
		if _, isLive := slices.BinarySearch(live, name); !ok || isLive {
			continue
		}
		// A log takes no record until the manifest durably lists it.
		if ext == manifest.LogExt && number > v.logs[0].Number {
			if used, err := s.holdsData(name); err != nil {
				return err
			} else if used {
				return corruption.At(s.manifest.Path, s.manifest.End().Offset, "the record that names %s is lost", name)
			}
		}
		s.orphans = append(s.orphans, name)
	}
	return nil
}

// recover makes durable what load has read, deletes the orphans and records new
// settings. It writes no table, so it needs next to no free space, and after
// wal.ErrNoSpace it can be called again.
func (s *Set) recover() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Load() {
		return ErrClosed
	}
	if s.recovered.Load() || s.Failure() != nil {
		return s.Failure()
	}
	if err := s.manifest.Resume(); err != nil {
		return s.Fail(err)
	}
	for _, name := range s.orphans {
		s.remove(name)
	}
	v := s.Current()
	for i, m := range slices.Backward(v.Memtables) {
		if err := wal.Repair(s.Dir, s.Dir.Path(m.LogName()), m.foundEnd, v.logs[i].Synced); err != nil {
			return s.Fail(err)
		}
	}
	if s.Settings != v.settings {
		if _, err := s.install(&manifest.Edit{Settings: s.Settings}, nil); err != nil {
			return err
		}
		v.Release()
	}
	s.recovered.Store(true)
	return nil
}
