// Package keyspace keeps kvserver's strings and filters in a store.
//
// A string is an ordinary key of the store. A filter lives in memory, and in the
// store as a snapshot and the changes since; layout.go has the records. All
// access goes through a Tx, which gathers its writes into one batch and does not
// end until everything that it may have seen is durable.
package keyspace

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/siftkv/siftkv/kv"
)

// Errors that commands turn into replies of their own.
var (
	ErrWrongType = errors.New("the key holds another kind of value")
	ErrNoMemory  = errors.New("filters have reached their memory limit")
	ErrShape     = errors.New("no filter can have that shape")
	ErrLoading   = errors.New("the filter is only partly loaded: send its remaining chunks, or delete it")
	ErrReserved  = fmt.Errorf("keys that start with %q are reserved", reserved)
)

// Options configure Open.
type Options struct {
	// Store is passed to kv.Open. Its NoSync says whether a Tx waits for the
	// disk, and its Logger is required.
	Store kv.Options
	// MaxFilterBytes bounds the memory of all filters. Stored filters are loaded
	// even if they exceed it.
	MaxFilterBytes int64
}

// Space is an open store with its filters in memory.
type Space struct {
	db             *kv.DB
	log            *slog.Logger
	noSync         bool
	maxFilterBytes int64

	durable durability

	mu          sync.RWMutex
	filters     map[string]*Filter
	filterBytes int64
	nextID      uint64
	pending     pending    // of the Tx that holds mu for writing
	broken      error      // why memory no longer matches the store
	due         []*Filter  // for a snapshot
	garbage     []kv.Range // of records that no filter needs

	images  images
	cursors cursors

	wake       chan struct{} // there is something in due or garbage
	stop, done chan struct{}
}

// Open opens or creates the store in dir, and loads its filters.
func Open(dir string, o Options) (*Space, error) {
	s := &Space{
		log: o.Store.Logger, noSync: o.Store.NoSync, maxFilterBytes: o.MaxFilterBytes,
		filters: map[string]*Filter{},
		wake:    make(chan struct{}, 1), stop: make(chan struct{}), done: make(chan struct{}),
	}
	s.durable.changed.L = &s.durable.mu
	o.Store.NoSync = true // a Tx syncs after it has let go of the lock
	var err error
	if s.db, err = kv.Open(dir, &o.Store); err != nil {
		return nil, err
	}
	// A killed process may have left writes that are readable but not yet durable.
	if err = s.db.Sync(); err == nil {
		err = s.restoreAll()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", dir, err), s.db.Close())
	}
	s.wakeUpkeep()
	go s.upkeep()
	return s, nil
}

// Close makes all writes durable and closes the store. Every Tx must have ended.
func (s *Space) Close() error {
	close(s.stop)
	<-s.done
	s.images.dropAll()
	return s.db.Close()
}
