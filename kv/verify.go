package kv

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/siftkv/siftkv/internal/damage"
	"github.com/siftkv/siftkv/internal/manifest"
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
	for _, run := range v.Runs {
		for i, t := range run.Tables {
			if i > 0 && bytes.Compare(run.Tables[i-1].Largest, t.Smallest) >= 0 {
				errs = append(errs, damage.At(t.Name, 0, "it overlaps the table before it on level %d", run.Level))
			}
			errs = append(errs, db.orMissing(t.Name, db.files.verifyTable(t)))
			if db.closing.Load() {
				return ErrClosed
			}
		}
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("verify %s: %w", db.files.dir, closedOr(err))
	}
	return nil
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
		err = damage.At(onDisk.Path(), onDisk.End(), "bad or missing record")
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
