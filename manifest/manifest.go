// Package manifest keeps the record of which files make up a store. It is a log
// whose first record describes the whole store, and whose later records are edits.
package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// The manifest is rewritten once it is this much over twice what is left of its first record.
const slackBytes = 16 << 10

// Manifest is a store's manifest file. It needs one caller at a time. After an
// error other than wal.ErrNoSpace, only Close is allowed.
type Manifest struct {
	Path string

	fs     vfs.FS
	dir    string
	log    *wal.Writer // nil unless it is open for Append
	end    wal.End
	sealed bool // it ends with the empty record that marks a clean close

	firstBytes, firstTables int64 // about how long the first record is, and the tables in it
	tables                  int64 // after all edits
}

// Load reads the manifest in dir, and changes nothing. It returns the sum of all
// the edits, with logs and tables in the order of their numbers.
func Load(fsys vfs.FS, dir string) (m *Manifest, store *Edit, err error) {
	m, store = &Manifest{Path: vfs.Join(dir, Name), fs: fsys, dir: dir}, &Edit{}
	logs, tables := map[uint64]Log{}, map[uint64]Table{}
	m.end, err = wal.Read(fsys, m.Path, func(offset int64, record []byte) error {
		m.sealed = len(record) == 0
		e, err := ParseEdit(m.Path, offset, record)
		if offset == wal.HeaderBytes {
			m.firstBytes, m.firstTables = int64(len(record)), int64(len(e.Added))
		}
		if !m.sealed {
			store.Requires = e.Requires
		}
		store.LastNumber = max(store.LastNumber, e.LastNumber)
		store.Settings = cmp.Or(e.Settings, store.Settings)
		store.FlushedSeq = max(store.FlushedSeq, e.FlushedSeq)
		maps.DeleteFunc(logs, func(number uint64, _ Log) bool { return number < e.OldestLog })
		for _, log := range e.Logs {
			logs[log.Number] = log
		}
		for _, number := range e.Removed {
			delete(tables, number)
		}
		for _, t := range e.Added {
			tables[t.Number] = t
			store.LastNumber = max(store.LastNumber, t.Number, t.Run)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if len(logs) == 0 {
		return nil, nil, corruption.At(m.Path, m.end.Offset, "the first record is missing or corrupt")
	}
	m.tables = int64(len(tables))
	store.Logs = slices.SortedFunc(maps.Values(logs), func(a, b Log) int { return cmp.Compare(a.Number, b.Number) })
	store.Added = slices.SortedFunc(maps.Values(tables), func(a, b Table) int { return cmp.Compare(a.Number, b.Number) })
	return m, store, nil
}

// ParseEdit decodes the record at an offset of the named manifest.
func ParseEdit(name string, offset int64, record []byte) (Edit, error) {
	var e Edit
	if len(record) == 0 {
		return e, nil
	}
	err := corruption.ParseJSON(name, offset, record, &e, &e.Requires,
		FeatureRuns, featureTiered, featurePrefixOnly, sstable.FeatureZstd, sstable.FeatureExpiry, sstable.FeatureRanges)
	return e, err
}

// Create durably writes the manifest of a new store, whose files must be durable.
func Create(fsys vfs.FS, dir string, store *Edit) error {
	m := &Manifest{Path: vfs.Join(dir, Name), fs: fsys, dir: dir}
	err := m.rewrite(store)
	if err == nil {
		err = m.Seal()
	}
	return errors.Join(err, m.Close())
}

// End returns where the records and the file end.
func (m *Manifest) End() wal.End {
	if m.log != nil {
		return m.log.End()
	}
	return m.end
}

// Resume makes what Load read durable, and opens the manifest for Append. After
// a killed process, any of it may have been in the system's memory only.
func (m *Manifest) Resume() (err error) {
	if m.log != nil {
		return nil
	}
	if err := wal.Repair(m.fs, m.Path, m.end, 0); err != nil {
		return err
	}
	if !m.sealed {
		if err := m.fs.SyncDir(m.dir); err != nil {
			return err
		}
	}
	m.log, err = wal.Resume(m.fs, m.Path, m.end)
	return err
}

// Append makes an edit durable. If the file is long for the store that it describes,
// Append instead replaces it with what store returns, which must include the edit.
func (m *Manifest) Append(e *Edit, store func() *Edit) error {
	m.sealed = false
	// A store that has shrunk must not keep a manifest of its former size.
	tables := m.tables + int64(len(e.Added)-len(e.Removed))
	left := m.firstBytes * (min(tables, m.firstTables) + 1) / (m.firstTables + 1)
	if m.End().Offset > 2*left+slackBytes {
		// On a full disk, one more edit may still fit.
		if err := m.rewrite(store()); !errors.Is(err, wal.ErrNoSpace) {
			return err
		}
	}
	if err := appendEdit(m.log, e); err != nil {
		return err
	}
	m.tables = tables
	return nil
}

func appendEdit(log *wal.Writer, e *Edit) error {
	record, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return appendSynced(log, record)
}

func appendSynced(log *wal.Writer, record []byte) error {
	if err := log.Append(record); err != nil {
		return err
	}
	return log.Sync()
}

// rewrite writes a new manifest under another name, and renames it into place.
func (m *Manifest) rewrite(store *Edit) error {
	draft := vfs.Join(m.dir, DraftName)
	if err := m.fs.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	log, err := wal.Create(m.fs, draft)
	if err != nil {
		return err
	}
	if err := errors.Join(appendEdit(log, store), log.Close()); err != nil {
		return errors.Join(err, m.fs.Remove(draft))
	}
	if err := m.Close(); err != nil {
		return err
	}
	if err := m.fs.Rename(draft, m.Path); err != nil {
		return err
	}
	if err := m.fs.SyncDir(m.dir); err != nil {
		return err
	}
	m.tables = int64(len(store.Added))
	m.firstBytes, m.firstTables = log.End().Offset, m.tables
	m.log, err = wal.Resume(m.fs, m.Path, log.End())
	return err
}

// Seal marks a clean close, so that corruption of the last edit cannot pass for
// a torn write.
func (m *Manifest) Seal() error {
	if !m.sealed {
		if err := appendSynced(m.log, nil); err != nil {
			return err
		}
	}
	return m.log.Trim()
}

// Close closes the file, if it is open.
func (m *Manifest) Close() error {
	if m.log == nil {
		return nil
	}
	m.end = m.log.End()
	err := m.log.Close()
	m.log = nil
	return err
}
