package kv

import (
	"cmp"
	"log/slog"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/sstable"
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
	// need 11. The default is a quarter of the process's limit.
	MaxOpenFiles int
	// NoSync makes writes return without waiting for the disk. They still
	// survive a killed process, but a power cut only after Sync.
	NoSync bool
	// ReadOnly changes no file, and lets any number of readers share a store
	// that no writer has open.
	ReadOnly bool
	// FS is the file system. The default is vfs.OS, on which the store holds its
	// directory open. Any other is given paths, which must keep their meaning.
	FS vfs.FS
	// Logger is told of flushes, compactions and background errors.
	Logger *slog.Logger
}

// Beside the tables being read, a store has open its directory and its lock (two
// descriptors each), two logs, the manifest and its replacement, and two new tables.
const otherOpenFiles = 10

func (o *Options) config() version.Config {
	return version.Config{
		FS:        cmp.Or(o.FS, vfs.OS),
		ReadOnly:  o.ReadOnly,
		Settings:  manifest.Settings{Filter: o.Filter, Prefix: o.Prefix, MemtableSize: o.MemtableSize},
		Cache:     sstable.NewCache(cmp.Or(o.CacheSize, 64<<20)),
		MaxTables: cmp.Or(o.MaxOpenFiles, vfs.DescriptorLimit()/4) - otherOpenFiles,
		Logger:    cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
	}
}
