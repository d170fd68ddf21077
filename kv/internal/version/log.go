package version

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/refcount"
	"github.com/siftkv/siftkv/kv/internal/filepool"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/memtable"
	"github.com/siftkv/siftkv/wal"
)

// Memtable is a memtable, and the write-ahead log that holds the same entries.
// Once the store is open, only the commit pipeline adds entries to it.
type Memtable struct {
	*memtable.Memtable
	LogNumber uint64
	Frozen    atomic.Bool // it takes no more writes, and may be flushed

	log             atomic.Pointer[wal.Writer]
	file            *filepool.File          // the log, for reading
	foundEnd        atomic.Pointer[wal.End] // of the log, until that is opened for writing
	publishedRanges *entry.RangeTombstones  // those of whole batches; changed under Set.viewMu
	versions        refcount.Count
}

func (f *files) newMemtable(logNumber uint64) *Memtable {
	m := &Memtable{Memtable: memtable.New(f.MemtableLimit.Load()), LogNumber: logNumber}
	m.file = f.pool.File(f.Dir.Path(m.LogName()))
	m.foundEnd.Store(&wal.End{})
	return m
}

// Active returns the memtable that takes the writes. An empty spare may be ahead of it.
func (v *Version) Active() *Memtable {
	if len(v.Memtables) > 1 && !v.Memtables[1].Frozen.Load() {
		return v.Memtables[1]
	}
	return v.Memtables[0]
}

// LogName returns the name of the log's file.
func (m *Memtable) LogName() string { return manifest.FileName(m.LogNumber, manifest.LogExt) }

// Log returns the log, or nil if Open found it and it has not been opened for writing.
func (m *Memtable) Log() *wal.Writer { return m.log.Load() }

// LogEnd returns where the log's records and its file end.
func (m *Memtable) LogEnd() wal.End {
	if log := m.Log(); log != nil {
		return log.End()
	}
	return *m.foundEnd.Load()
}

// OpenLog returns m's log, ready for more records.
func (s *Set) OpenLog(m *Memtable) (*wal.Writer, error) {
	if log := m.Log(); log != nil {
		return log, nil
	}
	log, err := wal.Resume(s.Dir, s.Dir.Path(m.LogName()), m.LogEnd())
	m.log.Store(log)
	return log, err
}

// AddLog adds a new log and its empty memtable to the store.
func (s *Set) AddLog() error {
	number, log, err := s.createLog()
	if err != nil {
		return err
	}
	if err := s.Apply(&manifest.Edit{Logs: []manifest.Log{{Number: number, Synced: wal.HeaderBytes}}}, nil, Extras{}); err != nil {
		if errors.Is(err, wal.ErrNoSpace) {
			defer s.DiscardFile(manifest.FileName(number, manifest.LogExt))
		}
		return errors.Join(err, log.Close())
	}
	s.Current().Memtables[0].log.Store(log)
	return nil
}

// createLog durably makes an empty log.
func (f *files) createLog() (number uint64, log *wal.Writer, err error) {
	number = f.NextNumber()
	name := manifest.FileName(number, manifest.LogExt)
	log, err = wal.Create(f.Dir, f.Dir.Path(name))
	if err != nil {
		return 0, nil, err
	}
	if err := f.Dir.SyncDir(f.Dir.Name); err != nil {
		defer f.DiscardFile(name)
		return 0, nil, errors.Join(err, log.Close())
	}
	return number, log, nil
}

// RecordLog notes in the manifest how long a log durably is, if it has outgrown
// what is recorded, so that Open can tell if the file is ever cut short.
func (s *Set) RecordLog(log manifest.Log) error {
	outgrown := func(old manifest.Log) bool {
		return old.Number == log.Number && max(old.Synced, old.Length) < log.Synced
	}
	mustRecord := func() bool { return !s.Closing() && slices.ContainsFunc(s.logs(), outgrown) }
	if !mustRecord() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !mustRecord() {
		return nil
	}
	old, err := s.install(&manifest.Edit{Logs: []manifest.Log{log}}, nil, Extras{})
	if err == nil {
		old.Release()
	} else if errors.Is(err, wal.ErrNoSpace) {
		return nil // the writes are durable all the same
	}
	return err
}

func (s *Set) logs() []manifest.Log {
	if v := s.Current(); v != nil {
		return v.logs
	}
	return nil
}

// CloseLogs records where the logs end, trims them and closes them. Unless the
// store has failed, they must be synced.
func (s *Set) CloseLogs() error {
	v := s.Current()
	final := v.describeWritten().Logs
	err := s.Failure()
	if err == nil && s.recovered.Load() && !slices.Equal(final, v.Describe().Logs) {
		err = s.Apply(&manifest.Edit{Logs: final}, nil, Extras{})
	}
	var errs []error
	for _, m := range v.Memtables {
		if log := m.Log(); log != nil {
			if err == nil {
				errs = append(errs, log.Trim())
			}
			errs = append(errs, log.Close())
		}
	}
	if errors.Is(err, wal.ErrNoSpace) {
		err = nil // the next Open treats it as a crash, and loses nothing
	}
	return errors.Join(append(errs, err)...)
}
