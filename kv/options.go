package kv

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
)

// Options configure Open. The zero value gives the defaults.
//
// The store remembers Filter, Prefix and MemtableSize. For those, zero means
// "as last set", so that a tool never retunes a store by opening it.
type Options struct {
	// Filter is the filter that new tables get. A new store has Bloom(10).
	Filter filterblock.Policy
	// Prefix turns on prefix filters for new tables. A new store has none.
	Prefix filterblock.PrefixRule
	// MemtableSize is how many bytes of writes are gathered before they become
	// a table, from 1 KiB to 1 GiB. Table sizes follow from it, and up to three
	// memtables exist at once. A new store has 32 MiB.
	MemtableSize int64

	// CacheSize bounds the bytes of cached data blocks. The default is 64 MiB;
	// 1 turns the cache off. Filters and indexes are kept apart from it.
	CacheSize int64
	// MaxOpenFiles bounds the store's file descriptors, though it may always
	// need 8. The default is a quarter of the process's limit.
	MaxOpenFiles int
	// NoSync makes writes return without waiting for the disk. They still
	// survive a killed process, but a power cut only after Sync.
	NoSync bool
	// ReadOnly changes no file, and lets any number of readers share a store
	// that no writer has open.
	ReadOnly bool
	// FS is the file system. The default is vfs.OS.
	FS vfs.FS
	// Logger is told of flushes, compactions and background errors.
	Logger *slog.Logger
}

const (
	minMemtableSize = 1 << 10
	maxMemtableSize = 1 << 30
	// The lock, two logs, the manifest, its draft or the directory, and two new tables.
	otherOpenFiles = 7
)

var newStoreSettings = manifest.Settings{
	Filter:       filterblock.Bloom(10),
	Prefix:       filterblock.NoPrefix(),
	MemtableSize: 32 << 20,
}

// withDefaults checks the options and fills in those that the store does not remember.
func (o Options) withDefaults() (Options, error) {
	if o.CacheSize < 0 || o.MaxOpenFiles < 0 {
		return o, errors.New("CacheSize and MaxOpenFiles cannot be negative")
	}
	o.CacheSize = cmp.Or(o.CacheSize, 64<<20)
	o.MaxOpenFiles = cmp.Or(o.MaxOpenFiles, descriptorLimit()/4)
	if o.FS == nil {
		o.FS = vfs.OS
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	return o, checkSettings(o.settingsOver(newStoreSettings))
}

func (o Options) settingsOver(last manifest.Settings) manifest.Settings {
	return manifest.Settings{
		Filter:       cmp.Or(o.Filter, last.Filter),
		Prefix:       cmp.Or(o.Prefix, last.Prefix),
		MemtableSize: cmp.Or(o.MemtableSize, last.MemtableSize),
	}
}

func checkSettings(s manifest.Settings) error {
	if s.MemtableSize < minMemtableSize || s.MemtableSize > maxMemtableSize {
		return fmt.Errorf("MemtableSize is %d bytes and must be from 1 KiB to 1 GiB", s.MemtableSize)
	}
	if s.Filter.Kind() == "" {
		return errors.New("no filter policy")
	}
	return errors.Join(s.Filter.Validate(), s.Prefix.Validate())
}
