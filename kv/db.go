// Package kv is Sift: an embeddable key-value store whose lookups touch the disk
// only where the key is.
//
// It is a log-structured merge tree. Writes go to a write-ahead log and a
// memtable; full memtables become sorted tables, which are merged in the
// background. A key could be in any of several tables, so each table carries a
// filter, and a lookup reads only the tables whose filter admits the key. To see
// how, start at DB.Get.
package kv

import (
	"errors"
	"fmt"

	"github.com/siftkv/siftkv/kv/internal/commit"
	"github.com/siftkv/siftkv/kv/internal/compaction"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/vfs"
)

// DB is an open store. It is safe for concurrent use, and has no lock of its own:
// it ties together three parts that each guard their own state.
type DB struct {
	versions  *version.Set          // which memtables and tables are live
	pipeline  *commit.Pipeline      // writes
	scheduler *compaction.Scheduler // flushes and compactions

	fs        vfs.FS
	use       filterUse
	counters  counterShards
	deadSpans deadSpans
}

// Open opens the store in dir, and creates it if there is none and the options
// are not ReadOnly. Nil options are the defaults. It touches only the store's
// own files, and deletes nothing until all that the manifest lists checks out.
func Open(dir string, opts *Options) (*DB, error) {
	if opts == nil {
		opts = &Options{}
	}
	if dir == "" {
		return nil, errors.New("open: the directory name is empty")
	}
	if opts.CacheSize < 0 || opts.MaxOpenFiles < 0 {
		return nil, fmt.Errorf("open %s: CacheSize and MaxOpenFiles cannot be negative", dir)
	}
	config := opts.config()
	versions, err := version.Open(dir, config)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	db := &DB{
		versions:  versions,
		scheduler: compaction.NewScheduler(versions),
		fs:        config.FS,
		use:       opts.filterUse(versions.Settings.Filter),
		counters:  newCounterShards(),
	}
	db.pipeline = commit.New(versions, db.scheduler, !opts.NoSync)
	if !opts.ReadOnly {
		db.scheduler.Start(db.pipeline.Rotate, db.counters.reads)
	}
	return db, nil
}

// Close makes all writes durable and releases the store. If the log is over 1 MiB it
// first flushes, as Flush does. Then it interrupts compactions and ingests, and gives
// ErrClosed to writers that are waiting. It waits for reads in flight, but not for
// iterators, snapshots or transactions, which give ErrClosed from then on. So does a
// second Close.
func (db *DB) Close() error {
	// A long log would slow the next Open. If the flush fails, the log still has it all.
	const longLog = 1 << 20
	if v := db.versions.Current(); v != nil && v.Active().LogEnd().Offset > longLog {
		_ = db.scheduler.Flush()
	}
	if !db.versions.BeginClose() {
		return ErrClosed
	}
	db.pipeline.FreeWaiters()
	db.scheduler.Stop()
	if err := errors.Join(db.pipeline.Close(), db.versions.Close()); err != nil {
		return fmt.Errorf("close %s: %w", db.versions.Dir.Name, err)
	}
	return nil
}
