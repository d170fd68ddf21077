// Package kv is Sift: an embeddable key-value store whose lookups touch the disk
// only where the key is.
//
// It is a log-structured merge tree. Writes go to a log and a memtable; full
// memtables become sorted tables, which are merged in the background. A key
// could be in any of several tables, so each table carries a filter, and a
// lookup reads only the tables whose filter admits the key. To see how, start
// at DB.Get.
package kv

import (
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/memtable"
	"github.com/siftkv/siftkv/wal"
)

// DB is an open store. It is safe for concurrent use.
//
// Its locks are taken in the order in which they are declared. Lookups take none.
type DB struct {
	opts       Options // with every default filled in
	useFilters bool
	files      *files
	lock       io.Closer
	counters   counterShards
	view       atomic.Pointer[view]
	closing    atomic.Bool

	_     [64]byte      // writers change what follows all the time
	seq   atomic.Uint64 // of the newest write that readers may see
	queue queue

	compactMu sync.Mutex // held for a whole compaction
	flushMu   sync.Mutex // held for a whole flush

	writeMu sync.Mutex // held to write to the log and the memtable, or to replace them
	log     atomic.Pointer[wal.Writer]
	parts   [][]byte // of the log record being written
	seqBuf  [8]byte

	editMu   sync.Mutex // held to change the manifest and the view
	manifest *manifest.Manifest
	failure  atomic.Pointer[error] // set for good when the log or the manifest fails

	mu        sync.Mutex // never held during I/O
	changed   sync.Cond  // the view or a worker's error has changed, or Close has begun
	snapshots map[uint64]int
	skips     skipDebt

	flusher, compactor, tidier worker
	workers                    sync.WaitGroup
	stop                       chan struct{}
	totals                     totals
}

// view is everything that a read needs. It is immutable, so a reader that has
// loaded it needs no lock.
type view struct {
	buffers []*buffer // newest first; the first takes the writes
	*levels.Version
	closed bool
}

// buffer is a memtable, and the log that holds the same entries.
type buffer struct {
	*memtable.Memtable
	logNumber uint64
	lastSeq   uint64 // set when it stops taking writes

	weighedBytes, hides int64 // what the tidier has looked at and found; guarded by flushMu
}

func newDB(dir string, opts Options) *DB {
	db := &DB{opts: opts, snapshots: map[uint64]int{}, stop: make(chan struct{})}
	db.files = newFiles(dir, opts)
	db.changed.L, db.queue.changed.L = &db.mu, &db.queue.mu
	db.queue.held = map[string]bool{}
	db.counters = newCounterShards()
	for _, w := range []*worker{&db.flusher, &db.compactor, &db.tidier} {
		w.wake = make(chan struct{}, 1)
	}
	return db
}

func (db *DB) adopt(s manifest.Settings) {
	db.opts.Filter, db.opts.Prefix, db.opts.MemtableSize = s.Filter, s.Prefix, s.MemtableSize
	db.useFilters = s.Filter.Kind() != filterblock.KindNone
}

func (db *DB) newBuffer(logNumber uint64) *buffer {
	return &buffer{Memtable: memtable.New(db.opts.MemtableSize), logNumber: logNumber}
}

// pin returns the current view, whose files stay until its Unref.
func (db *DB) pin() (*view, error) {
	for {
		v := db.view.Load()
		if v.closed {
			return nil, ErrClosed
		}
		if v.TryRef() {
			return v, nil
		}
	}
}

// writable says why the store cannot be changed, if it cannot.
func (db *DB) writable() error {
	switch {
	case db.closing.Load():
		return ErrClosed
	case db.opts.ReadOnly:
		return ErrReadOnly
	}
	if err := db.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// fail refuses all later writes and deletions. After a failed write or sync,
// nobody knows what the file holds until it is read back by Open.
func (db *DB) fail(cause error) error {
	err := error(&failedError{cause})
	db.files.keepAll()
	if db.failure.CompareAndSwap(nil, &err) {
		db.opts.Logger.Error("store stopped taking writes", slog.Any("error", cause))
		db.announce()
	}
	return err
}

func (db *DB) announce() {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.changed.Broadcast()
}
