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

func hasStore(dir string) bool {
	_, err := os.Stat(vfs.Join(dir, manifest.Name))
	return err == nil
}

// whenUnlocked runs try until the store is not locked, or --wait has passed.
func (a *app) whenUnlocked(try func() error) error {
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
	// No command reads a block twice, and Close syncs.
	opts.ReadOnly, opts.CacheSize, opts.NoSync = readOnly, 1, true
	err = a.whenUnlocked(func() error {
		db, err = kv.Open(dir, &opts)
		return err
	})
	if readOnly && errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("no store in %s", dir)
	}
	return db, err
}

// read runs work on a store that it cannot change. Ctrl-C or a broken pipe may
// then simply end the process.
func (a *app) read(dir string, work func(*kv.DB) error) error {
	db, err := a.open(dir, true)
	if err != nil {
		return err
	}
	return errors.Join(work(db), db.Close())
}

// change is write for a store that must exist.
func (a *app) change(dir string, work func(*kv.DB) error) error {
	if !hasStore(dir) {
		// Opening read-only tells a wrong path from a lost manifest.
		if err := a.read(dir, func(*kv.DB) error { return nil }); err != nil {
			return err
		}
	}
	return a.write(dir, work)
}

// write runs work on a store, which it creates if need be. Then it does the
// upkeep that a store leaves to the background, which would otherwise never get
// its turn between one short command and the next.
func (a *app) write(dir string, work func(*kv.DB) error) error {
	isNew := !hasStore(dir)
	db, err := a.open(dir, false)
	if err != nil {
		return err
	}
	return closeAfter(db, func() error {
		if isNew {
			a.say("created a store in %s", dir)
		}
		if err := work(db); err != nil {
			return err
		}
		return a.settle(db, maxLogBytes)
	})
}

// settle flushes a memtable of more than keepBytes, and runs the compactions due.
func (a *app) settle(db *kv.DB, keepBytes int64) (err error) {
	if db.Stats().MemtableBytes > keepBytes {
		err = db.Flush()
	}
	if err == nil && !a.noCompact {
		err = db.Settle()
	}
	if err != nil {
		return fmt.Errorf("the change is made, but compaction after it stopped: %w", interruption(err))
	}
	return nil
}

// closeAfter runs work and closes db. Ctrl-C closes it early, which keeps what
// was written and makes the work's calls give kv.ErrClosed.
func closeAfter(db *kv.DB, work func() error) error {
	ctx, stop := trapSignals()
	defer stop()
	closeDB := sync.OnceValue(db.Close)
	context.AfterFunc(ctx, func() { _ = closeDB() }) // the call below gets its error
	return errors.Join(interruption(work()), closeDB())
}

// trapSignals returns a context that the first Ctrl-C ends; a second ends the
// process. Meanwhile a closed pipe is an error to the writer, and not fatal.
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

// interruption puts the errors that Ctrl-C causes in the user's terms.
func interruption(err error) error {
	if errors.Is(err, kv.ErrClosed) || errors.Is(err, context.Canceled) {
		return errInterrupted
	}
	return err
}
