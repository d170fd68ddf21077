package ctl

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
)

// A log larger than this is flushed, since every later command would replay it.
const maxLogBytes = 1 << 20

// spareDescriptors are left for the standard streams, the runtime and a backup's files.
const spareDescriptors = 16

func hasStore(dir string) bool {
	_, err := os.Stat(vfs.Join(dir, manifest.Name))
	return err == nil
}

// retryWhileLocked runs try until the store is not locked, or --wait has passed.
func (a *app) retryWhileLocked(try func() error) error {
	for deadline := time.Now().Add(a.wait); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); !errors.Is(err, kv.ErrLocked) || !time.Now().Before(deadline) {
			return err
		}
	}
}

func (a *app) open(dir string, readOnly bool) (db *kv.DB, err error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file, and a store is a directory", dir)
	}
	opts := a.options
	opts.ReadOnly = readOnly
	opts.CacheSize = 1 // no command reads a block twice
	opts.NoSync = true // Close syncs
	if readOnly {
		// A table that stays open can be read even after a writer has deleted it.
		opts.MaxOpenFiles = max(1, vfs.DescriptorLimit()-spareDescriptors)
	}
	err = a.retryWhileLocked(func() error {
		db, err = kv.Open(dir, &opts)
		return err
	})
	if readOnly && errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("no store in %s", dir)
	}
	return db, err
}

// withReader runs work on a store that is open read-only, so Ctrl-C or a broken
// pipe can safely end the process.
func (a *app) withReader(dir string, work func(*kv.DB) error) error {
	db, err := a.open(dir, true)
	if err != nil {
		return err
	}
	return errors.Join(work(db), db.Close())
}

// withExistingWriter is withWriter, but it does not create a store.
func (a *app) withExistingWriter(dir string, work func(*kv.DB) error) error {
	if !hasStore(dir) {
		// Opening read-only distinguishes a wrong path from a lost manifest.
		if err := a.withReader(dir, func(*kv.DB) error { return nil }); err != nil {
			return err
		}
	}
	return a.withWriter(dir, work)
}

// withWriter runs work on a store, which it creates if necessary. Then it runs
// the flush and compactions that are due, because a short command exits before
// the store's background work would run them.
func (a *app) withWriter(dir string, work func(*kv.DB) error) error {
	isNew := !hasStore(dir)
	db, err := a.open(dir, false)
	if err != nil {
		return err
	}
	return closeAfter(db, func() error {
		if isNew {
			a.logf("created a store in %s", dir)
		}
		if err := work(db); err != nil {
			return err
		}
		return a.flushAndCompact(db)
	})
}

// flushAndCompact flushes a memtable of more than maxLogBytes, and runs the
// compactions that are due.
func (a *app) flushAndCompact(db *kv.DB) (err error) {
	if db.Stats().MemtableBytes > maxLogBytes {
		err = db.Flush()
	}
	if err == nil && !a.noCompact {
		err = db.Settle()
	}
	if err != nil {
		return fmt.Errorf("the change is made, but compaction after it stopped: %w", asInterrupted(err))
	}
	return nil
}

// closeAfter runs work and closes db. Ctrl-C closes it early, which keeps what
// was written and makes the work's calls give kv.ErrClosed.
func closeAfter(db *kv.DB, work func() error) error {
	ctx, stop := trapSignals()
	defer stop()
	closeDB := sync.OnceValue(db.Close)
	context.AfterFunc(ctx, func() { _ = closeDB() }) // the second call, below, returns the error
	return errors.Join(asInterrupted(work()), closeDB())
}

// trapSignals returns a context that the first Ctrl-C cancels; a second one ends
// the process. Meanwhile, writing to a closed pipe gives an error instead of
// ending the process.
func trapSignals() (context.Context, func()) {
	pipe := make(chan os.Signal, 1)
	signal.Notify(pipe, syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, func() {
		stop()
		signal.Stop(pipe)
	}
}

var errInterrupted = errors.New("interrupted")

// asInterrupted replaces the errors that Ctrl-C causes with errInterrupted.
func asInterrupted(err error) error {
	if errors.Is(err, kv.ErrClosed) || errors.Is(err, context.Canceled) {
		return errInterrupted
	}
	return err
}
