// Package manifest keeps the record of which files make up a store: a log whose
// first record is the whole state, and whose later records are edits to it.
package manifest

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// The manifest's file, and the one in which its replacement is written.
const (
	Name      = "MANIFEST"
	DraftName = "MANIFEST.new"
)

// The manifest is rewritten once it is this much over twice its first record.
const slackBytes = 16 << 10

// Manifest needs one caller at a time. After an error, only Abandon is allowed.
type Manifest struct {
	State
	// Sealed says that Load found the empty record that a clean Close writes.
	Sealed bool

	fs         vfs.FS
	dir        string
	log        *wal.Writer
	end        wal.End
	rewriteAt  int64
	lastRecord int64 // its offset, as Load found it
}

// New returns an empty manifest that has no file yet.
func New(fsys vfs.FS, dir string) *Manifest {
	return &Manifest{State: State{logs: map[uint64]Log{}, tables: map[uint64]Table{}}, fs: fsys, dir: dir}
}

// Path returns the name of the manifest's file.
func (m *Manifest) Path() string { return filepath.Join(m.dir, Name) }

// End returns the offset just past the last record.
func (m *Manifest) End() int64 {
	if m.log != nil {
		return m.log.Size()
	}
	return m.end.Offset
}

// Load reads the manifest in dir, and changes nothing.
func Load(fsys vfs.FS, dir string) (m *Manifest, err error) {
	m = New(fsys, dir)
	m.end, err = wal.Read(fsys, m.Path(), func(offset int64, record []byte) error {
		m.lastRecord = offset
		if m.Sealed = len(record) == 0; m.Sealed {
			return nil
		}
		if m.rewriteAt == 0 {
			m.rewriteAt = 2*int64(len(record)) + slackBytes
		}
		var e Edit
		if err := corruption.ParseJSON(m.Path(), offset, record, &e); err != nil {
			return err
		}
		m.apply(&e)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(m.logs) == 0 {
		return nil, corruption.At(m.Path(), m.end.Offset, "the first record is missing or damaged")
	}
	m.Sealed = m.Sealed && !m.end.Torn
	return m, nil
}

// Resume opens a sealed manifest for Append.
func (m *Manifest) Resume() error {
	if err := m.rewriteSeal(); err != nil {
		return err
	}
	return m.openLog()
}

// rewriteSeal writes the seal over itself. If its sync failed, the system may
// still show it, yet have given up on writing it; a sync alone would then leave
// a hole before the next edit. All before the seal had been synced.
func (m *Manifest) rewriteSeal() error {
	f, err := m.fs.OpenWrite(m.Path())
	if err != nil {
		return err
	}
	seal := make([]byte, m.end.Offset-m.lastRecord)
	n, err := f.ReadAt(seal, m.lastRecord)
	if n == len(seal) {
		_, err = f.WriteAt(seal, m.lastRecord)
	}
	return errors.Join(err, f.Close())
}

func (m *Manifest) openLog() (err error) {
	m.log, err = wal.Resume(m.fs, m.Path(), m.end)
	return err
}

// Append applies an edit and makes it durable.
func (m *Manifest) Append(e *Edit) error {
	m.Sealed = false
	if m.log.Size() > m.rewriteAt {
		if err := m.Draft(e); err != nil {
			return err
		}
		return m.Install()
	}
	m.apply(e)
	return appendEdit(m.log, e)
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

// Draft applies an edit and writes the whole state to a new file, which has no
// effect on the store until Install.
func (m *Manifest) Draft(e *Edit) error {
	m.apply(e)
	draft := filepath.Join(m.dir, DraftName)
	if err := m.fs.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	log, err := wal.Create(m.fs, draft)
	if err != nil {
		return err
	}
	if err := errors.Join(appendEdit(log, m.whole()), log.Close()); err != nil {
		return errors.Join(err, m.fs.Remove(draft))
	}
	m.end, m.rewriteAt, m.Sealed = log.End(), 2*log.Size()+slackBytes, false
	return nil
}

// Install replaces the manifest with the draft and opens it for Append.
func (m *Manifest) Install() error {
	if err := m.Abandon(); err != nil {
		return err
	}
	if err := m.fs.Rename(filepath.Join(m.dir, DraftName), m.Path()); err != nil {
		return err
	}
	if err := m.fs.SyncDir(m.dir); err != nil {
		return err
	}
	return m.openLog()
}

// Close seals the manifest, so that damage to its last edit cannot pass for a
// torn write, and closes the file.
func (m *Manifest) Close() error {
	var err error
	if !m.Sealed {
		err = appendSynced(m.log, nil)
	}
	return errors.Join(err, m.Abandon())
}

// Abandon closes the file, if it is open, without adding to it.
func (m *Manifest) Abandon() error {
	log := m.log
	if m.log = nil; log == nil {
		return nil
	}
	return log.Close()
}
