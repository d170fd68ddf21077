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
// The store remembers Filter, Prefix, MemtableSize, Compaction and Compression. For
// those, zero means "as last set", so that a tool never retunes a store by opening it.
type Options struct {
	// Filter is the filter that new tables get. A new store has Bloom(10).
	Filter filterblock.Policy
	// Prefix turns on prefix filters for new tables. A new store has none.
	Prefix filterblock.PrefixRule
	// MemtableSize is how much memory writes take before they become a table, from
	// 1 KiB to 1 GiB. Table sizes follow from it, and unflushed writes take at most
	// three times as much. A new store has 32 MiB.
	MemtableSize int64
	// Compaction is how tables are merged. A new store is Leveled.
	Compaction Compaction
	// Compression is that of new tables. A new store has Snappy.
	Compression Compression

	// CacheSize bounds the bytes of cached data blocks. The default is 64 MiB;
	// 1 turns the cache off. Filters and indexes are kept apart from it.
	CacheSize int64
	// Cache, if set, is used in place of one of CacheSize. Stores can share it.
	Cache *Cache
	// MaxOpenFiles bounds the store's file descriptors, though it may always
	// need 14, and two more for each Ingest under way. The default is a quarter of the process's limit.
	MaxOpenFiles int
	// NoSync makes writes return without waiting for the disk. They still
	// survive a killed process, but a power cut only after Sync.
	NoSync bool
	// ReadOnly changes no file and takes no lock, so it works beside a writer in any
	// process. It sees the writes made before Open or the latest Refresh.
	//
	// Such a reader may measure what filters save: with
	// filterblock.None it consults none, with a PrefixOnly policy no key filter,
	// and with filterblock.NoPrefix no prefix filter.
	ReadOnly bool
	// FS is the file system. The default is vfs.OS, on which the store holds its
	// directory open. Any other is given paths, which must keep their meaning.
	FS vfs.FS
	// Logger is told of flushes, compactions and background errors.
	Logger *slog.Logger
}

// Compaction is a compaction style: Leveled or Tiered.
type Compaction = manifest.Compaction

const (
	// Leveled keeps few runs, each far smaller than the next. It suits most uses.
	Leveled = manifest.Leveled
	// Tiered merges about four runs of similar size, as Cassandra's size-tiered
	// compaction does. It writes less. Once it settles it leaves up to 16 overlapping
	// runs, which only filters make cheap, in up to three times the space.
	Tiered = manifest.Tiered
)

// Compression is how data blocks are compressed: Snappy, Zstd or NoCompression.
type Compression = sstable.Compression

// Zstd makes smaller files than Snappy, and is slower to write and to read.
const (
	Snappy        = sstable.Snappy
	Zstd          = sstable.Zstd
	NoCompression = sstable.NoCompression
)

// Cache holds data blocks for any number of stores. Its Size method returns the bytes held.
type Cache = sstable.Cache

// NewCache returns a cache of at most that many bytes.
func NewCache(bytes int64) *Cache { return sstable.NewCache(bytes) }

// Beside the tables being read, a store has open its directory and its lock (two
// descriptors each), five logs, the manifest and its replacement, and two new tables.
const otherOpenFiles = 13

func (o *Options) config() version.Config {
	return version.Config{
		FS:       cmp.Or(o.FS, vfs.OS),
		ReadOnly: o.ReadOnly,
		Settings: manifest.Settings{
			Filter: o.Filter, Prefix: o.Prefix, MemtableSize: o.MemtableSize, Compaction: o.Compaction, Compression: o.Compression,
		},
		Cache:     cmp.Or(o.Cache, NewCache(cmp.Or(o.CacheSize, 64<<20))),
		MaxTables: cmp.Or(o.MaxOpenFiles, vfs.DescriptorLimit()/4) - otherOpenFiles,
		Logger:    cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
	}
}

// filterUse says which of a table's filters reads consult.
type filterUse struct{ keys, prefixes bool }

func (o *Options) filterUse(inForce filterblock.Policy) filterUse {
	if inForce.Kind() == filterblock.KindNone {
		return filterUse{}
	}
	return filterUse{keys: !o.ReadOnly || o.Filter.Kind() == "" || o.Filter.FiltersKeys(), prefixes: !o.ReadOnly || o.Prefix != filterblock.NoPrefix()}
}
