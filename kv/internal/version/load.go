package version

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/kv/internal/filepool"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/wal"
)

// loader reads a store from its files, and changes none. It reuses what the current
// version or an earlier try has opened, so catching up costs only what is new.
type loader struct {
	*Set
	tables      map[uint64]*Table // it has a share in each of these
	memtables   map[uint64]*Memtable
	manifestEnd wal.End // at the latest try
}

func newLoader(s *Set) *loader {
	l := &loader{Set: s, tables: map[uint64]*Table{}, memtables: map[uint64]*Memtable{}}
	if v := s.Current(); v != nil {
		v.share()
		for t := range v.allTables() {
			l.tables[t.Number] = t
		}
		for _, m := range v.Memtables {
			l.memtables[m.LogNumber] = m
		}
	}
	return l
}

// close closes the files that no version has.
func (l *loader) close() {
	for _, t := range l.tables {
		if t.versions.Release() {
			t.Uncache()
			t.file.Retire(func() {})
		}
	}
	for _, m := range l.memtables {
		if m.versions.Release() {
			m.file.Retire(func() {})
		}
	}
}

// load reads the manifest, opens its tables, replays its logs into memtables, and shows
// the result to readers. The names are all those in the directory.
func (l *loader) load(names []string) error {
	m, store, err := manifest.Load(l.Dir, l.Dir.Name)
	if err != nil {
		return err
	}
	l.manifestEnd = m.End()
	if err := store.Settings.Validate(); err != nil {
		return corruption.At(m.Path, 0, "%v", err)
	}
	store.Settings = store.Settings.Or(defaultSettings)
	old := l.Current()
	if old == nil {
		l.Settings = l.requested.Or(store.Settings)
		l.MemtableLimit.Store(l.Settings.MemtableSize)
		l.lastNumber.Store(max(l.lastNumber.Load(), store.LastNumber))
	}
	// Logs are opened first, because a writer deletes them soonest.
	empty, err := l.openLogs(store.Logs)
	if err != nil {
		return err
	}
	tables, err := l.openTables(store.Added)
	if err != nil {
		return err
	}
	v, err := empty.apply(store, tables)
	if err != nil {
		return corruption.At(m.Path, 0, "%v", err)
	}
	seq := store.FlushedSeq
	for i, memtable := range slices.Backward(v.Memtables) {
		if err := l.replay(v, i, seq); err != nil {
			return err
		}
		seq = max(seq, memtable.LastSeq())
	}
	if l.orphans, err = l.findOrphans(v, m, names); err != nil {
		return err
	}
	l.manifest = m
	l.manifestLength.Store(m.End().Length)
	for i, memtable := range v.Memtables {
		memtable.Frozen.Store(i > 0)
		memtable.publishedRanges = memtable.Ranges()
		if l.readOnly { // this version ends here, though a later one may read further
			v.logs[i] = manifest.Log{Number: memtable.LogNumber, Synced: memtable.LogEnd().Offset}
		}
	}
	l.show(v, seq)
	if old != nil {
		old.Release()
	}
	return nil
}

// openLogs returns a version that has only the memtables of some logs.
func (l *loader) openLogs(logs []manifest.Log) (*Version, error) {
	v := &Version{files: l.files}
	for _, log := range slices.Backward(logs) {
		m := l.memtables[log.Number]
		if m == nil {
			m = l.newMemtable(log.Number)
			m.versions.Acquire()
			l.memtables[log.Number] = m
		}
		if _, err := m.file.Size(); err != nil {
			return nil, l.orMissing(m.LogName(), err)
		}
		v.logs, v.Memtables = append(v.logs, log), append(v.Memtables, m)
	}
	return v, nil
}

// openTables opens several at a time if there are many.
func (l *loader) openTables(listed []manifest.Table) ([]*Table, error) {
	const tablesEach, maxHelpers = 32, 7
	tables, errs := make([]*Table, len(listed)), make([]error, len(listed))
	var taken atomic.Int64
	open := func() {
		for i := int(taken.Add(1) - 1); i < len(listed); i = int(taken.Add(1) - 1) {
			if t := l.tables[listed[i].Number]; t != nil {
				tables[i], errs[i] = t, t.check(listed[i])
			} else {
				tables[i], errs[i] = l.openListed(listed[i])
			}
		}
	}
	var helpers sync.WaitGroup
	for range min((len(listed)-len(l.tables))/tablesEach, maxHelpers) {
		helpers.Go(open)
	}
	open()
	helpers.Wait()
	for _, t := range tables {
		if t != nil && l.tables[t.Number] == nil {
			t.versions.Acquire()
			l.tables[t.Number] = t
		}
	}
	return tables, cmp.Or(errs...)
}

// replay adds to v's memtable i what is new in its log, which goes on from seq.
func (l *loader) replay(v *Version, i int, seq uint64) error {
	m := v.Memtables[i]
	seq = max(seq, m.LastSeq())
	path, afterGap := l.Dir.Path(m.LogName()), false
	var records [][]byte
	end, err := l.readLog(m.file, v.logs[i], m.LogEnd(), func(offset int64, record []byte) error {
		if afterGap {
			return nil
		}
		if len(record) >= 8 && binary.LittleEndian.Uint64(record) == seq+1 {
			records = append(records, record)
			return entry.ReadRecord(path, offset, record, func(e *entry.Entry) { seq = e.Seq })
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
		return corruption.At(l.Dir.Path(before.LogName()), before.LogEnd().Offset, "bad or missing record, which %s should follow", m.LogName())
	})
	if err != nil {
		return err
	}
	// The memtable changes only now, so that a failed try can be made again.
	for _, record := range records {
		_ = entry.ReadRecord(path, 0, record, m.Add) // it has just passed
	}
	if afterGap {
		end = end.WithoutRecords()
	}
	m.foundEnd.Store(&end)
	return nil
}

// readLog reads a log from an earlier end on, and checks that it is as long as the manifest says.
func (f *files) readLog(file *filepool.File, log manifest.Log, from wal.End, visit func(offset int64, record []byte) error) (wal.End, error) {
	name := manifest.FileName(log.Number, manifest.LogExt)
	end, err := wal.ReadFrom(file, f.Dir.Path(name), from, visit)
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
func (l *loader) findOrphans(v *Version, m *manifest.Manifest, names []string) (orphans []string, err error) {
	live := v.fileNames()
	for _, name := range names {
		number, ext, ok := manifest.ParseFileName(name)
		if _, isLive := slices.BinarySearch(live, name); !ok || isLive {
			continue
		}
		// A log takes no record until the manifest durably lists it.
		if ext == manifest.LogExt && number > v.logs[0].Number {
			if used, err := l.holdsData(name); err != nil {
				return nil, err
			} else if used {
				return nil, corruption.At(m.Path, m.End().Offset, "the record that names %s is lost", name)
			}
		}
		orphans = append(orphans, name)
	}
	return orphans, nil
}
