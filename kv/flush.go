package kv

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/siftkv/siftkv/internal/compaction"
	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/internal/merge"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/wal"
)

// maxBuffers counts the memtable that takes writes and those waiting for a flush.
const maxBuffers = 3

// Flush returns once all earlier writes are in tables.
func (db *DB) Flush() error {
	// Clear the way first, so that a flush that failed earlier is tried again.
	if err := db.flushFull(); err != nil {
		return err
	}
	db.writeMu.Lock()
	err := db.writable()
	if err == nil && db.view.Load().buffers[0].Size() > 0 {
		err = db.rotate()
	}
	db.writeMu.Unlock()
	if err != nil {
		return err
	}
	return db.flushFull()
}

// rotate starts a new log and memtable. The caller holds writeMu.
func (db *DB) rotate() error {
	if err := db.waitForRoom(); err != nil {
		return err
	}
	// Otherwise a power cut could keep later writes and lose earlier ones.
	old, full := db.log.Load(), db.view.Load().buffers[0]
	if err := old.Sync(); err != nil {
		return db.fail(err)
	}
	log, number, err := db.createLog()
	if err != nil {
		return err
	}
	full.lastSeq = db.seq.Load()
	err = db.publish(&transition{
		Edit: manifest.Edit{Logs: []manifest.Log{{Number: full.logNumber, Synced: old.Size()}, {Number: number, Synced: log.Size()}}},
		buffers: func(buffers []*buffer) []*buffer {
			// The old log must be closed before a flush can see it and delete it.
			db.log.Store(log)
			if err := old.Close(); err != nil {
				db.opts.Logger.Warn("cannot close a synced log", slog.Any("error", err))
			}
			return append([]*buffer{db.newBuffer(number)}, buffers...)
		},
	})
	if err != nil {
		return db.discardLog(log, number, err)
	}
	db.flusher.signal()
	return nil
}

// waitForRoom is the back-pressure on writers. If the work that would make room
// is failing, it returns that error and does not wait.
func (db *DB) waitForRoom() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	for first := true; ; first = false {
		v, awaited := db.view.Load(), &db.flusher
		if len(v.buffers) < maxBuffers {
			if awaited = &db.compactor; len(v.Levels[0]) < compaction.Level0Limit {
				return db.writable()
			}
		}
		if err := db.writable(); err != nil || awaited.err != nil {
			return cmp.Or(err, fmt.Errorf("no room for writes: %w", awaited.err))
		}
		if first {
			db.totals.stalls.Add(1)
		}
		start := time.Now()
		db.changed.Wait()
		db.totals.stallTime.Add(int64(time.Since(start)))
	}
}

// createLog makes an empty log, and syncs the directory.
func (db *DB) createLog() (*wal.Writer, uint64, error) {
	number := db.files.lastNumber.Add(1)
	log, err := wal.Create(db.opts.FS, db.files.path(number, logExt))
	if err != nil {
		return nil, 0, err
	}
	if err := db.opts.FS.SyncDir(db.files.dir); err != nil {
		return nil, 0, db.discardLog(log, number, err)
	}
	return log, number, nil
}

// discardLog undoes createLog because of cause, which it returns.
func (db *DB) discardLog(log *wal.Writer, number uint64, cause error) error {
	defer db.files.remove(db.files.path(number, logExt))
	return errors.Join(cause, log.Close())
}

// flushFull writes the memtables that no longer take writes to level 0, oldest first.
func (db *DB) flushFull() (err error) {
	db.flushMu.Lock()
	defer db.flushMu.Unlock()
	err = db.writable()
	for full := len(db.view.Load().buffers) - 1; full > 0 && err == nil; full-- {
		err = db.flushOldest()
	}
	return db.report(&db.flusher, "flush", err)
}

func (db *DB) flushOldest() error {
	start := time.Now()
	v, err := db.pin()
	if err != nil {
		return err
	}
	defer v.Unref()
	oldest, next := v.buffers[len(v.buffers)-1], v.buffers[len(v.buffers)-2]
	tables, err := db.writeBuffer(oldest, v.Version)
	if err != nil {
		return err
	}
	err = db.publishNew(&transition{
		Edit:   manifest.Edit{FlushedSeq: oldest.lastSeq, OldestLog: next.logNumber},
		Change: levels.Adding(0, tables),
		// A copy, so that the flushed memtable can be collected.
		buffers: func(buffers []*buffer) []*buffer { return slices.Clone(buffers[:len(buffers)-1]) },
	})
	if err != nil {
		return err
	}
	db.compactor.signal()
	db.files.remove(db.files.path(oldest.logNumber, logExt))
	written := diskBytes(tables)
	db.totals.flushes.Add(1)
	db.totals.flushBytes.Add(written)
	db.opts.Logger.Info("flushed", "bytes", written, "took", time.Since(start))
	return nil
}

// writeBuffer writes a memtable as one table, or as none if nothing in it matters.
func (db *DB) writeBuffer(b *buffer, below *levels.Version) ([]*levels.Table, error) {
	return db.newJob(below, 0).Run(&merge.Iterator{Sources: b.AppendIterators(nil)})
}
