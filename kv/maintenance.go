package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/siftkv/siftkv/kv/internal/version"
)

// Flush returns once all earlier writes are in tables.
func (db *DB) Flush() error { return db.scheduler.Flush() }

// Compact flushes, then merges all that the tables have in r into the last level,
// and returns when that is done. It rewrites only the tables that overlap r, a few
// at a time. The store compacts by itself, so this is for applying a new filter
// policy or compression at once, or for the fewest possible reads.
func (db *DB) Compact(r Range) error { return db.CompactContext(context.Background(), r) }

// CompactContext is Compact. If ctx is cancelled, it finishes the current step and returns
// ctx's error. The steps so far stay in effect.
func (db *DB) CompactContext(ctx context.Context, r Range) error {
	if err := cmp.Or(db.versions.Writable(), ctx.Err()); err != nil || r.keys().IsEmpty() {
		return err
	}
	if err := db.Flush(); err != nil {
		return err
	}
	return db.scheduler.CompactSpan(ctx, version.SpanOf(r.keys()))
}

// Refresh lets a ReadOnly store catch up with its writer: later reads see every write that was
// acknowledged before the call. Iterators and snapshots keep what they see. It reads the manifest and the
// logs' ends, opens only new tables, and lets go of the files that the writer has deleted. For a writer it does nothing.
func (db *DB) Refresh() error {
	return db.describeError("refresh "+db.versions.Dir.Name, db.versions.Refresh())
}

// Estimate returns about how many keys a range has, and the bytes of those keys and their
// values before compression. It uses indexes and memtables, and reads no data block. A key
// that has been overwritten, or deleted again, may count more than once until a compaction.
func (db *DB) Estimate(r Range) (keys, bytes int64, err error) {
	v, at, err := db.acquire(nil)
	if err != nil {
		return 0, 0, err
	}
	defer v.Release()
	if r.keys().IsEmpty() {
		return 0, 0, nil
	}
	amount, err := v.Estimate(r.keys(), at)
	if err != nil {
		return 0, 0, closedOr(err)
	}
	return int64(math.Round(amount.Entries)), int64(math.Round(amount.Bytes)), nil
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
	return db.describeError("verify "+db.versions.Dir.Name, db.versions.Verify())
}

// Checkpoint makes in dir, which must be missing or empty, a store that holds
// all earlier writes. Writes go on meanwhile. Tables are hard links where the
// file system allows, which is quick but shares any corruption of them.
func (db *DB) Checkpoint(dir string) error { return db.CheckpointContext(context.Background(), dir) }

// CheckpointContext is Checkpoint, but stops and removes its files once the context is done.
func (db *DB) CheckpointContext(ctx context.Context, dir string) error {
	return db.checkpoint(ctx, dir, true)
}

// Backup is Checkpoint without hard links: the copy shares no file with the
// store. It verifies each file of the copy, and gives ErrCorrupt for a bad one.
func (db *DB) Backup(dir string) error { return db.BackupContext(context.Background(), dir) }

// BackupContext is Backup, but stops and removes its files once the context is done.
func (db *DB) BackupContext(ctx context.Context, dir string) error {
	return db.checkpoint(ctx, dir, false)
}

func (db *DB) checkpoint(ctx context.Context, dir string, link bool) error {
	if dir == "" {
		return errors.New("checkpoint: the directory name is empty")
	}
	return db.describeError("checkpoint to "+dir, db.versions.Checkpoint(ctx, db.fs, dir, link))
}

// describeError names the operation, unless that failed because the store was closed.
func (db *DB) describeError(operation string, err error) error {
	switch {
	case err == nil:
		return nil
	case db.versions.Closing():
		return ErrClosed
	default:
		return fmt.Errorf("%s: %w", operation, err)
	}
}
