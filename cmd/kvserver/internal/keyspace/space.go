// Package keyspace keeps kvserver's strings and filters in a store.
//
// A string is an ordinary key of the store, with the store's own expiry. A filter
// lives in memory, and is stored as a snapshot and a log of later changes (see
// layout.go). All access goes through a Tx, which wraps a transaction of the store
// and does not end until everything that it may have seen is durable.
//
// Filters change in place, and a batch holds many clients' requests, so running a Tx
// again after a conflict is costly. It takes locks instead. A short Tx holds one lock
// on the whole keyspace. A long one is detached: it locks only its own keys, so that
// other clients can go on (see detach.go).
package keyspace

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/siftkv/siftkv/kv"
)

// Errors that commands turn into replies of their own.
var (
	ErrWrongType = errors.New("the key holds another kind of value")
	ErrNoMemory  = errors.New("filters have reached their memory limit")
	ErrParams    = errors.New("invalid filter parameters")
	ErrLoading   = errors.New("the filter is only partly loaded: send its remaining chunks, or delete it")
	ErrReserved  = fmt.Errorf("keys that start with %q are reserved", reservedPrefix)
)

// Options configure Open.
type Options struct {
	// Store is passed to kv.Open. Its NoSync says whether a Tx waits for the
	// disk, and its Logger is required.
	Store kv.Options
	// MaxFilterBytes limits the memory of all filters. Stored filters are loaded
	// even if they exceed it.
	MaxFilterBytes int64
	// RowCacheSize limits the memory of the strings that have been read lately.
	RowCacheSize int64
}

// Space is an open store with its filters in memory. It is safe for concurrent use.
type Space struct {
	db             *kv.DB
	log            *slog.Logger
	noSync         bool
	maxFilterBytes int64

	filterBytes   atomic.Int64
	freedBytes    atomic.Int64 // of filters, since memory was last returned to the system
	writesFailing atomic.Bool
	nextID        atomic.Uint64
	durable       durability
	dumps         dumpCache
	cursors       cursors
	watches       watchTable

	mu            sync.RWMutex // the keyspace lock, which guards this group of fields
	filters       filterMap
	rows          *rowCache
	lockQueue     []*keyLock // requested or held, oldest first
	heldLocks     []*keyLock
	broken        error     // why memory no longer matches the store
	snapshotQueue []*Filter // the filters that need a new snapshot

	// Thousands of timers may fire together, and clients should not queue behind them for mu.
	expiryMu    sync.Mutex
	expiryQueue []string // the names of filters that may have expired

	wake       chan struct{} // signals work for runBackground
	stop, done chan struct{}
}

// Open opens or creates the store in dir, and loads its filters. It works on
// a full disk.
func Open(dir string, o Options) (*Space, error) {
	s := &Space{
		log:            o.Store.Logger,
		noSync:         o.Store.NoSync,
		maxFilterBytes: o.MaxFilterBytes,
		filters:        filterMap{},
		rows:           newRowCache(o.RowCacheSize),
		watches:        watchTable{byKey: map[string]map[*Watch]bool{}},
		wake:           make(chan struct{}, 1),
		stop:           make(chan struct{}),
		done:           make(chan struct{}),
	}
	s.durable.changed.L = &s.durable.mu
	o.Store.NoSync = true // a Tx syncs after it has released its locks
	db, err := kv.Open(dir, &o.Store)
	if err != nil {
		return nil, err
	}
	s.db = db
	if err := s.recover(); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", dir, err), db.Close())
	}
	go s.runBackground()
	return s, nil
}

func (s *Space) recover() error {
	// A killed process may have left writes that are readable but not yet durable.
	err := s.db.Sync()
	if err != nil && !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
		return err
	}
	return s.restoreAll()
}

// Close makes all writes durable and closes the store. Every Tx must have ended.
func (s *Space) Close() error {
	close(s.stop)
	<-s.done
	for _, f := range s.filters {
		f.stopTimer()
	}
	s.dumps.clear()
	return s.db.Close()
}
