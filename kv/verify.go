package kv

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/manifest"
)

// Verify reads all of the store's files again, and returns an error for each
// that is damaged, joined. It checks every checksum, the order of keys, the
// levels, and that each filter admits each of its table's keys. Reads go on
// meanwhile, and writes wait only while it reads the logs.
func (db *DB) Verify() error {
	v, err := db.pin()
	if err != nil {
		return err
	}
	defer v.Unref()
	errs := []error{db.verifyLogs()}
	for t := range v.Tables {
		errs = append(errs, db.orMissing(t.Name, db.files.verifyTable(t)))
		if db.closing.Load() {
			return ErrClosed
		}
	}
	if err = errors.Join(errs...); err == nil {
		err = db.verifyLevels(v.Version)
	}
	if err != nil {
		return fmt.Errorf("verify %s: %w", db.files.dir, closedOr(err))
	}
	return nil
}

// verifyLevels checks what a lookup relies on when it stops at its first answer:
// that each key's versions get older from run to run. No version with tables
// that overlap within a run is ever made.
func (db *DB) verifyLevels(v *levels.Version) error {
	for t := range v.Tables {
		if seq := db.seq.Load(); t.MaxSeq > seq {
			return corruption.At(db.manifest.Path(), 0, "%s has sequence number %d, but the store is at %d", t.Name, t.MaxSeq, seq)
		}
	}
	if len(v.Runs) < 2 {
		return nil
	}
	merged, done := readRuns(v.Runs)
	defer done()
	var last entry.Entry
	for e := merged.SeekGE(nil); e != nil; e = merged.Next() {
		if last.Kind != entry.None && e.Seq >= last.Seq && bytes.Equal(e.Key, last.Key) {
			return corruption.At(db.manifest.Path(), 0, "it puts an older version of the key %.64q above a newer one", e.Key)
		}
		last.Key, last.Seq, last.Kind = append(last.Key[:0], e.Key...), e.Seq, e.Kind
	}
	return merged.Err()
}

// verifyLogs checks the manifest and the write-ahead logs, while nothing writes to them.
func (db *DB) verifyLogs() error {
	db.writeMu.Lock()
	defer db.writeMu.Unlock()
	db.editMu.Lock()
	defer db.editMu.Unlock()
	if db.view.Load().closed {
		return ErrClosed
	}
	onDisk, err := manifest.Load(db.opts.FS, db.files.dir)
	if err == nil && onDisk.End() < db.manifest.End() {
		err = corruption.At(onDisk.Path(), onDisk.End(), "bad or missing record")
	}
	errs := []error{db.orMissing(db.manifest.Path(), err)}
	logs := db.manifest.Logs()
	if log := db.log.Load(); log != nil {
		logs[len(logs)-1].Synced = log.Size() // synced or not, it has all been written
	}
	for _, log := range logs {
		_, err := db.readLog(log, func(int64, []byte) error { return nil })
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
