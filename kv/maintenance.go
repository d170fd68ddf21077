package kv

import (
	"errors"
	"fmt"

	"github.com/siftkv/siftkv/kv/internal/version"
)

// Flush returns once all earlier writes are in tables.
func (db *DB) Flush() error { return db.scheduler.Flush() }

// Compact flushes, then merges all that the tables have in r into the last level,
// and returns when that is done. It rewrites only the tables that overlap r, a few
// at a time. The store compacts by itself, so this is for applying a new filter
// policy or compression at once, or for the fewest possible reads.
func (db *DB) Compact(r Range) error {
	if r.isEmpty() {
		return db.versions.Writable()
	}
	if err := db.Flush(); err != nil {
		return err
	}
	return db.scheduler.CompactSpan(r.span())
}

// Settle does at once, and waits for, the work that the store does by itself when
// writes stop: it finishes flushes and compactions, empties level 0 and frees
// deleted space. Benchmarks and tests use it; programs need not.
func (db *DB) Settle() error { return db.scheduler.Settle() }

// Verify reads all of the store's files again, and returns an error for each
// that is corrupt, joined. It checks every checksum, the order of keys, the
// levels, and that each filter admits each of its table's keys. Reads and writes
// go on meanwhile.
func (db *DB) Verify() error {
	return db.withVersion("verify "+db.versions.Dir.Name, db.versions.Verify)
}

// Checkpoint makes in dir, which must be missing or empty, a store that holds
// all earlier writes. Writes go on meanwhile. Tables are hard links where the
// file system allows, which is quick but shares any corruption of them.
func (db *DB) Checkpoint(dir string) error { return db.checkpoint(dir, true) }

// Backup is Checkpoint without hard links: the copy shares no file with the
// store. It verifies each file of the copy, and gives ErrCorrupt for a bad one.
func (db *DB) Backup(dir string) error { return db.checkpoint(dir, false) }

func (db *DB) checkpoint(dir string, link bool) error {
	if dir == "" {
		return errors.New("checkpoint: the directory name is empty")
	}
	return db.withVersion("checkpoint to "+dir, func(v *version.Version) error {
		return db.versions.Checkpoint(v, db.fs, dir, link)
	})
}

// withVersion keeps the current version's files on disk while f reads them.
func (db *DB) withVersion(operation string, f func(*version.Version) error) error {
	v, err := db.versions.Acquire()
	if err != nil {
		return err
	}
	defer v.Release()
	switch err := f(v); {
	case err == nil:
		return nil
	case db.versions.Closing():
		return ErrClosed
	default:
		return fmt.Errorf("%s: %w", operation, err)
	}
}
