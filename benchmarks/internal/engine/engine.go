// Package engine puts Sift and its peers behind one interface, each tuned as
// its own documentation advises.
package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/siftkv/siftkv/kv"
)

// Settings that all engines share.
const (
	MemtableSize = 32 << 20
	bitsPerKey   = 10
	maxOpenFiles = 10_000 // more than any dataset has tables
	settlePoll   = 5 * time.Millisecond
	minBlobSize  = 1 << 10 // with value separation, values of this size or more go in files of their own
)

// Engine is a kind of store.
type Engine struct {
	Name string
	Open func(Config) (Store, error)

	BTree         bool // loaded in sorted order, and runs no other write work
	MapsFiles     bool // reads through mmap, so the kernel counts no read calls
	Variant       bool // another engine with one setting changed, which runs only when named
	Ribbon        bool // honours Config.Ribbon
	Seeks         bool // honours ReadOptions.Seek
	LosesUnsynced bool // a killed process loses its unsynced writes
}

// Sift is the engine that the others are compared with. Badger and Pebble are its peers for single features.
const (
	Sift   = "sift"
	Badger = "badger"
	Pebble = "pebble"
)

// All lists the engines in this build.
var All = slices.Concat([]Engine{{Name: Sift, Open: siftWith(kv.Options{}), Ribbon: true}}, siftVariants, []Engine{
	{Name: Pebble, Open: openPebble, Seeks: true, LosesUnsynced: true},
	{Name: "pebble-blob", Open: withBlobs(openPebble), Variant: true, Seeks: true, LosesUnsynced: true},
	{Name: Badger, Open: openBadger, MapsFiles: true},
	{Name: "badger-blob", Open: withBlobs(openBadger), Variant: true, MapsFiles: true},
	{Name: "goleveldb", Open: openLevelDB},
	{Name: "bbolt", Open: openBolt, BTree: true, MapsFiles: true},
}, cgoEngines)

func withBlobs(open func(Config) (Store, error)) func(Config) (Store, error) {
	return func(c Config) (Store, error) {
		c.blobs = true
		return open(c)
	}
}

// DefaultNames returns the names of the engines that run unless others are named.
func DefaultNames() []string {
	var names []string
	for _, e := range All {
		if !e.Variant {
			names = append(names, e.Name)
		}
	}
	return names
}

// Names returns the names of All.
func Names() []string {
	var names []string
	for _, e := range All {
		names = append(names, e.Name)
	}
	return names
}

// Named returns the engine of that name.
func Named(name string) (Engine, error) {
	for _, e := range All {
		if e.Name == name {
			return e, nil
		}
	}
	return Engine{}, fmt.Errorf("unknown engine %q; choose from %v (rocksdb needs -tags rocksdb)", name, Names())
}

// Config says how to open a store.
type Config struct {
	Dir          string
	CacheSize    int64         // bytes for data blocks
	IndexSize    int64         // further bytes for engines that keep filters and indexes in the same cache
	Sync         bool          // every write is durable when it returns
	Ribbon       bool          // Ribbon filters of the same size in place of Bloom filters
	Count        bool          // keep what Counter needs, even if that slows reads
	Transactions bool          // detect conflicts, even if that slows other writes
	TTL          time.Duration // if set, the caller applies it with Expirer

	blobs bool // turn value separation on
}

// Store is an open store. Put may be called concurrently; Write may not.
type Store interface {
	Put(key, value []byte) error
	Write(keys, values [][]byte) error
	// Settle flushes the memtable and waits for the compactions that the engine
	// starts of its own accord. No Reader or Scanner may be open.
	Settle() error
	NewReader(ReadOptions) (Reader, error)
	NewScanner(backward bool) (Scanner, error)
	Close() error
}

// ReadOptions selects a way to look keys up.
type ReadOptions struct {
	Snapshot bool // read from a snapshot
	Seek     bool // seek with a reused iterator
	Fresh    bool // see concurrent writes, which rules out a reused transaction
}

// Reader looks keys up for one goroutine. A nil value means that the key is absent.
type Reader interface {
	// Find is the engine's fastest lookup. The value is valid until the next call.
	Find(key []byte) ([]byte, error)
	Close() error
}

// Scanner is a reusable iterator that runs in one direction.
type Scanner interface {
	// Scan visits the n entries from the key from on, or as many as there are.
	// In a backward scan, from must be absent.
	Scan(from []byte, n int, visit func(key, value []byte)) error
	Close() error
}

// KeyLister is a Store that can list keys without asking for their values.
type KeyLister interface {
	// ListKeys is like a forward Scan with a new Scanner.
	ListKeys(from []byte, n int, visit func(key []byte)) error
}

// Counter is a Store that accounts for its filters.
type Counter interface {
	Counts() (Counts, error)
}

// Counts is what a Counter knows.
type Counts struct {
	FalsePositives int64 // meaningful while only absent keys are looked up
	FilterBytes    int64
	IndexBytes     int64 // zero if not known
	CacheBytes     int64 // set along with IndexBytes
}

// GetFunc returns r's lookup that yields the caller's own copy.
func GetFunc(r Reader) func(key []byte) ([]byte, error) {
	if native, ok := r.(interface{ Get([]byte) ([]byte, error) }); ok {
		return native.Get
	}
	return func(key []byte) ([]byte, error) {
		value, err := r.Find(key)
		return bytes.Clone(value), err
	}
}

// HasFunc returns r's cheapest test for a key.
func HasFunc(r Reader) func(key []byte) (bool, error) {
	if native, ok := r.(interface{ Has([]byte) (bool, error) }); ok {
		return native.Has
	}
	return func(key []byte) (bool, error) {
		value, err := r.Find(key)
		return value != nil, err
	}
}

// BatchFunc returns r's batched lookup, or a loop if it has none.
func BatchFunc(r Reader) func(keys [][]byte) ([][]byte, error) {
	if native, ok := r.(interface {
		GetMany([][]byte) ([][]byte, error)
	}); ok {
		return native.GetMany
	}
	get := GetFunc(r)
	return func(keys [][]byte) (values [][]byte, err error) {
		values = make([][]byte, len(keys))
		for i, key := range keys {
			values[i], err = get(key)
			if err != nil {
				return nil, err
			}
		}
		return values, nil
	}
}

// ignoreNotFound returns err, or nil if err only says that a key is absent.
func ignoreNotFound(err, notFound error) error {
	if errors.Is(err, notFound) {
		return nil
	}
	return err
}
