package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/sstable"
)

// Edit is one change to a store, and one record of its manifest. A zero field
// changes nothing, and a whole store is an edit to an empty one.
//
// A store always has a log, and a flush deletes that log. So if the manifest
// ever loses synced edits, it names a file that is gone, and the loss is noticed.
type Edit struct {
	Requires   []string `json:"requires,omitempty"` // the features that a reader of the store must know
	Settings   Settings `json:"settings,omitzero"`
	FlushedSeq uint64   `json:"flushed_seq,omitempty"` // the logs go on from the next sequence number
	OldestLog  uint64   `json:"oldest_log,omitempty"`  // the logs below it are obsolete
	Logs       []Log    `json:"logs,omitempty"`        // added or updated
	Removed    []uint64 `json:"removed,omitempty"`     // a table that moves is removed and added
	Added      []Table  `json:"added,omitempty"`
	// LastNumber keeps the numbers of files that are gone from being used again, which
	// would mislead a reader in another process. Only a rewritten manifest needs it.
	LastNumber uint64 `json:"last_number,omitempty"`
}

// Settings are the options that a store remembers.
type Settings struct {
	Filter       filterblock.Policy     `json:"filter"`
	Prefix       filterblock.PrefixRule `json:"prefix"`
	MemtableSize int64                  `json:"memtable_size"`
	Compaction   Compaction             `json:"compaction,omitempty"`
	Compression  sstable.Compression    `json:"compression,omitempty"`
}

// Compaction is a compaction style.
type Compaction string

// The compaction styles.
const (
	Leveled Compaction = "leveled"
	Tiered  Compaction = "tiered"
)

func (c Compaction) String() string { return string(c) }

// MarshalText returns what String does.
func (c Compaction) MarshalText() ([]byte, error) { return []byte(c), nil }

// UnmarshalText reads what String returns.
func (c *Compaction) UnmarshalText(text []byte) error {
	*c = Compaction(text)
	return c.Validate()
}

// Validate reports a style that is neither known nor empty.
func (c Compaction) Validate() error {
	if c == "" || c == Leveled || c == Tiered {
		return nil
	}
	return fmt.Errorf("compaction style %q: want leveled or tiered", string(c))
}

// The features that an edit can require.
const (
	FeatureRuns       = "level-0-runs" // the order of level 0 follows Table.Run, and not the file numbers
	featureTiered     = "tiered-compaction"
	featurePrefixOnly = "prefix-only-filters"
)

// Requires returns the features that these settings use.
func (s Settings) Requires() (features []string) {
	if s.Compaction == Tiered {
		features = append(features, featureTiered)
	}
	if s.Compression == sstable.Zstd {
		features = append(features, sstable.FeatureZstd)
	}
	if s.Filter.Kind().Known() && !s.Filter.FiltersKeys() {
		features = append(features, featurePrefixOnly)
	}
	return features
}

// Or returns s with each of its zero fields taken from other.
func (s Settings) Or(other Settings) Settings {
	return Settings{
		Filter:       cmp.Or(s.Filter, other.Filter),
		Prefix:       cmp.Or(s.Prefix, other.Prefix),
		MemtableSize: cmp.Or(s.MemtableSize, other.MemtableSize),
		Compaction:   cmp.Or(s.Compaction, other.Compaction),
		Compression:  cmp.Or(s.Compression, other.Compression),
	}
}

// Validate reports a setting that is missing or out of range.
func (s Settings) Validate() error {
	if s.MemtableSize < 1<<10 || s.MemtableSize > 1<<30 {
		return fmt.Errorf("MemtableSize is %d bytes and must be from 1 KiB to 1 GiB", s.MemtableSize)
	}
	if s.Filter.Kind() == "" {
		return errors.New("no filter policy")
	}
	return errors.Join(s.Filter.Validate(), s.Prefix.Validate(), s.Compaction.Validate(), s.Compression.Validate())
}

// ValidateForWriting reports settings under which tables would get no filter by mistake.
func (s Settings) ValidateForWriting() error {
	if s.Filter.Kind().Known() && !s.Filter.FiltersKeys() && !s.Prefix.Active() {
		return fmt.Errorf("filter policy %v needs a prefix rule", s.Filter)
	}
	return nil
}

// Log is a live write-ahead log. A file with less than this has been cut short.
type Log struct {
	Number uint64 `json:"number"`
	Synced int64  `json:"synced"`           // an offset that its records have durably reached
	Length int64  `json:"length,omitempty"` // of the file with its preallocated end, until it is closed
}

// Table is a live table.
type Table struct {
	Number uint64 `json:"number"`
	Level  int    `json:"level"`
	// Run orders the runs of level 0, the newest highest. If it is 0, Number does.
	Run         uint64 `json:"run,omitempty"`
	Size        int64  `json:"size"`
	Fingerprint uint32 `json:"fingerprint"`
	Smallest    []byte `json:"smallest"`
	Largest     []byte `json:"largest"`
	// ObsoleteBytes estimates the bytes in older tables that this one deletes, or
	// replaces with something far smaller.
	ObsoleteBytes int64 `json:"hides,omitempty"`
	// Ranges marks the one table that holds range tombstones. It belongs to no run.
	Ranges bool `json:"range_tombstones,omitempty"`
}

// The names of a store's files. A new manifest is written under DraftName.
const (
	Name      = "MANIFEST"
	DraftName = "MANIFEST.new"
	LockName  = "LOCK"
	TableExt  = ".sst"
	LogExt    = ".wal"
)

// FileName returns the name of a table or a log.
func FileName(number uint64, ext string) string { return fmt.Sprintf("%06d%s", number, ext) }

// ParseFileName accepts only what FileName returns: other files are not the store's.
func ParseFileName(name string) (number uint64, ext string, ok bool) {
	ext = filepath.Ext(name)
	number, err := strconv.ParseUint(strings.TrimSuffix(name, ext), 10, 63)
	return number, ext, err == nil && (ext == TableExt || ext == LogExt) && name == FileName(number, ext)
}
