package kv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/wal"
)

// load opens the manifest's tables and replays its logs, and changes no file.
// It also returns where the newest log ends.
func (db *DB) load(names []string) (v *view, end wal.End, err error) {
	v = &view{}
	if v.Version, err = db.loadTables(); err != nil {
		return nil, end, err
	}
	db.seq.Store(db.manifest.FlushedSeq)
	for _, log := range db.manifest.Logs() {
		b := db.newBuffer(log.Number)
		if end, err = db.replay(log, b); err != nil {
			return nil, end, err
		}
		v.buffers = slices.Insert(v.buffers, 0, b)
	}
	// A log takes no record until the manifest durably names it.
	for _, name := range names {
		if number, ext, ok := parseFileName(name); ok && ext == logExt && number > v.buffers[0].logNumber {
			used, err := db.logIsUsed(number)
			if used {
				err = corruption.At(db.manifest.Path(), db.manifest.End(), "the record that names %s is lost", name)
			}
			if err != nil {
				return nil, end, err
			}
		}
	}
	return v, end, nil
}

func (db *DB) loadTables() (*levels.Version, error) {
	var all levels.Change
	wanted := db.manifest.Tables()
	tables, errs := db.files.openAll(wanted)
	for i, want := range wanted {
		t, err := tables[i], errs[i]
		if err != nil {
			return nil, db.orMissing(db.files.path(want.Number, tableExt), err)
		}
		if t.Size != want.Size || t.Fingerprint != want.Fingerprint ||
			!bytes.Equal(t.Smallest, want.Smallest) || !bytes.Equal(t.Largest, want.Largest) {
			return nil, corruption.At(t.Name, 0, notThisTable)
		}
		if want.Level < 0 || want.Level > levels.Last {
			return nil, corruption.At(db.manifest.Path(), 0, "there is no level %d", want.Level)
		}
		t.Hides = want.Hides
		all.Added[want.Level] = append(all.Added[want.Level], t)
	}
	version, err := new(levels.Version).Apply(all)
	if err != nil {
		return nil, corruption.At(db.manifest.Path(), 0, "%v", err)
	}
	return version, nil
}

// orMissing turns "no such file" into damage, for a file that the manifest names.
func (db *DB) orMissing(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return corruption.At(name, 0, "the file is missing, or %s has lost its end", db.manifest.Path())
	}
	return err
}

// replay adds a log's entries to b.
func (db *DB) replay(log manifest.Log, b *buffer) (wal.End, error) {
	name := db.files.path(log.Number, logExt)
	end, err := db.readLog(log, func(offset int64, record []byte) error {
		seq := db.seq.Load()
		if len(record) < 8 || binary.LittleEndian.Uint64(record) != seq+1 {
			return corruption.At(name, offset, "the record does not follow sequence number %d", seq)
		}
		err := entry.ReadRecord(name, offset, record, func(e *entry.Entry) {
			seq = e.Seq
			b.Add(seq, e.Kind, e.Key, e.Value)
		})
		db.seq.Store(seq)
		return err
	})
	return end, err
}

// readLog reads a log that the manifest names.
func (db *DB) readLog(log manifest.Log, visit func(offset int64, record []byte) error) (wal.End, error) {
	name := db.files.path(log.Number, logExt)
	end, err := wal.Read(db.opts.FS, name, visit)
	if err == nil && end.Offset < log.Synced {
		err = corruption.At(name, end.Offset, "bad or missing record, in a log that was synced up to offset %d", log.Synced)
	}
	return end, db.orMissing(name, err)
}

// logIsUsed reports whether anything follows a log's header.
func (db *DB) logIsUsed(number uint64) (bool, error) {
	f, err := db.opts.FS.Open(db.files.path(number, logExt))
	if err != nil {
		return false, err
	}
	size, err := f.Size()
	return size > wal.HeaderBytes, errors.Join(err, f.Close())
}
