package kv

import (
	"errors"
	"fmt"

	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/manifest"
)

// Close makes all writes durable and releases the store. It interrupts
// compactions and waits for reads in flight, but not for iterators or snapshots,
// which give ErrClosed from then on. So does a second Close.
func (db *DB) Close() error {
	if db.closing.Swap(true) {
		return ErrClosed
	}
	close(db.stop)
	db.announce()
	db.workers.Wait()
	// Callers of Compact, Flush and Write do their work themselves.
	db.compactMu.Lock()
	defer db.compactMu.Unlock()
	db.flushMu.Lock()
	defer db.flushMu.Unlock()
	db.writeMu.Lock()
	defer db.writeMu.Unlock()
	db.editMu.Lock()
	defer db.editMu.Unlock()

	last := db.view.Swap(&view{Version: &levels.Version{}, closed: true})
	var err error
	if !db.opts.ReadOnly {
		err = db.seal(last.buffers[0].logNumber)
	}
	err = errors.Join(err, db.releaseFiles())
	for t := range last.Tables {
		t.Uncache()
	}
	if err != nil {
		return fmt.Errorf("close %s: %w", db.files.dir, err)
	}
	return nil
}

// seal marks a clean close: the manifest gets the log's final length.
func (db *DB) seal(logNumber uint64) error {
	log := db.log.Load()
	err := log.Sync()
	if failure := db.failure.Load(); failure != nil {
		return *failure
	}
	if err != nil {
		return err
	}
	final := manifest.Log{Number: logNumber, Synced: log.Size()}
	if logs := db.manifest.Logs(); logs[len(logs)-1] != final {
		if err := db.manifest.Append(&manifest.Edit{Logs: []manifest.Log{final}}); err != nil {
			return err
		}
	}
	return db.manifest.Close()
}

// releaseFiles closes whatever is open, and the lock last.
func (db *DB) releaseFiles() error {
	db.files.keepAll()
	db.files.pool.Close()
	var errs []error
	if log := db.log.Load(); log != nil {
		errs = append(errs, log.Close())
	}
	if db.manifest != nil {
		errs = append(errs, db.manifest.Abandon())
	}
	if db.lock != nil {
		errs = append(errs, db.lock.Close())
	}
	return errors.Join(errs...)
}
