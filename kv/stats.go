package kv

import (
	"cmp"
	"slices"
	"time"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv/internal/version"
)

// Stats is the store's shape now, and its counters since Open.
type Stats struct {
	// The options in force, whether given to Open or remembered.
	Filter       filterblock.Policy     `json:"filter"`
	Prefix       filterblock.PrefixRule `json:"prefix"`
	MemtableSize int64                  `json:"memtable_size"`
	Compaction   Compaction             `json:"compaction"`
	Compression  Compression            `json:"compression"`

	Shape                 // of all levels together
	Outcomes              // likewise
	Levels   []LevelStats `json:"levels"` // every level, by number

	// RangeTombstones counts those that have been flushed and still delete something.
	RangeTombstones int64 `json:"range_tombstones"`

	MemtableBytes int64 `json:"memtable_bytes"`
	CacheBytes    int64 `json:"cache_bytes"` // of all stores, in a shared cache
	Snapshots     int64 `json:"snapshots"`   // that are open, transactions included
	Iterators     int64 `json:"iterators"`   // likewise
	// DiskBytes is the length of the manifest, the logs and all finished tables. Of
	// that, PinnedBytes is obsolete, but still in use by an iterator or other work.
	DiskBytes   int64 `json:"disk_bytes"`
	PinnedBytes int64 `json:"pinned_bytes"`

	Lookups      int64 `json:"lookups"`
	MemtableHits int64 `json:"memtable_hits"`
	// The tables that iterators skipped by their prefix filters, those that were
	// let through without the prefix, and those that had it.
	PrefixRuledOut       int64 `json:"prefix_ruled_out"`
	PrefixFalsePositives int64 `json:"prefix_false_positives"`
	PrefixFound          int64 `json:"prefix_found"`
	// The data blocks that lookups and iterators needed. BlockReads came from
	// files, which the system may have had in its own cache.
	CacheHits  int64 `json:"cache_hits"`
	BlockReads int64 `json:"block_reads"`
	BytesRead  int64 `json:"bytes_read"`

	// Writes counts puts and deletes, and Commits the log records that they shared.
	Writes   int64         `json:"writes"`
	Commits  int64         `json:"commits"`
	Syncs    int64         `json:"syncs"` // of logs
	SyncTime time.Duration `json:"sync_ns"`

	Flushes     int64 `json:"flushes"`
	Compactions int64 `json:"compactions"` // steps, each of a few tables
	// CompactionBacklog is the table bytes that compactions under way have yet to reach.
	CompactionBacklog int64 `json:"compaction_backlog"`
	// The bytes written to logs, and to tables by flushes or ingests and by compactions.
	LogBytes        int64 `json:"log_bytes"`
	FlushBytes      int64 `json:"flush_bytes"`
	CompactionBytes int64 `json:"compaction_bytes"`
	// WriteAmplification is all bytes written to tables for each one flushed.
	WriteAmplification float64 `json:"write_amplification"`
	// How often, and how long, writers were slowed or stopped for a flush or a compaction.
	Stalls    int64         `json:"stalls"`
	StallTime time.Duration `json:"stall_ns"`

	// BackgroundError is why writes are refused or background work is failing, or
	// else names a filter or an index that has been found corrupt.
	BackgroundError string `json:"background_error,omitempty"`
}

// LevelStats describes one level of the tree.
type LevelStats struct {
	Level int `json:"level"`
	Shape
	Outcomes
	FilterKinds []filterblock.Kind `json:"filter_kinds"` // that its tables have
}

// Shape describes a set of tables.
type Shape struct {
	Runs       int64 `json:"runs"` // sorted runs, each of tables that do not overlap
	Tables     int64 `json:"tables"`
	Entries    int64 `json:"entries"` // keys, their old versions and tombstones
	Tombstones int64 `json:"tombstones"`
	TableBytes int64 `json:"table_bytes"`

	// Filters count whether or not they are loaded yet; indexes once they are.
	FilterBytes       int64 `json:"filter_bytes"`
	PrefixFilterBytes int64 `json:"prefix_filter_bytes"`
	IndexBytes        int64 `json:"index_bytes"`

	BitsPerKey float64 `json:"bits_per_key"`
	// ExpectedFalsePositives is how many unnecessary reads a lookup should make for
	// an absent key within these tables' range: the sum of the runs' expected
	// false-positive rates. For a level other than 0 it is that level's rate.
	ExpectedFalsePositives float64 `json:"expected_false_positives"`
}

// Outcomes counts how lookups' visits to tables ended. See Outcome.
type Outcomes struct {
	OutOfRange     int64 `json:"out_of_range"`
	RuledOut       int64 `json:"ruled_out"`
	FalsePositives int64 `json:"false_positives"`
	Found          int64 `json:"found"`
	Deleted        int64 `json:"deleted"`
	TooNew         int64 `json:"too_new"`
}

// FalsePositiveRate is the share of tables without the key that a filter let through.
func (o Outcomes) FalsePositiveRate() float64 {
	return ratio(o.FalsePositives, o.FalsePositives+o.RuledOut)
}

func ratio(a, b int64) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
}

// Stats returns the statistics. After Close it has only the counters.
func (db *DB) Stats() Stats {
	settings, writes, work := db.versions.Settings, &db.pipeline.Counters, &db.scheduler.Counters
	s := Stats{
		Filter: settings.Filter, Prefix: settings.Prefix, MemtableSize: settings.MemtableSize,
		Compaction: settings.Compaction, Compression: settings.Compression,
		Levels:     make([]LevelStats, version.Levels),
		CacheBytes: db.versions.Cache.Size(),
		Snapshots:  int64(len(db.versions.Readers()) - 1),
		Writes:     writes.Writes.Load(), Commits: writes.Commits.Load(), LogBytes: writes.LogBytes.Load(),
		Syncs: writes.Syncs.Load(), SyncTime: time.Duration(writes.SyncNanoseconds.Load()),
		CompactionBacklog: work.Backlog.Load(),
		Flushes:           work.Flushes.Load(), FlushBytes: work.FlushBytes.Load(),
		Compactions: work.Compactions.Load(), CompactionBytes: work.CompactionBytes.Load(),
		Stalls: work.Stalls.Load(), StallTime: time.Duration(work.StallNanoseconds.Load()),
	}
	s.WriteAmplification = ratio(s.FlushBytes+s.CompactionBytes, s.FlushBytes)
	for level := range s.Levels {
		s.Levels[level].Level = level
	}
	for i := range db.counters {
		s.addCounters(&db.counters[i])
	}
	err := cmp.Or(db.versions.Failure(), db.scheduler.Err())
	if v := db.versions.Current(); v != nil {
		s.DiskBytes, s.PinnedBytes = db.versions.DiskBytes(v), db.versions.PinnedBytes()
		if v.RangeTable != nil {
			s.RangeTombstones = v.RangeTable.Entries
		}
		for _, m := range v.Memtables {
			s.MemtableBytes += m.Size()
		}
		for _, run := range v.Runs {
			s.add(run, db.use.keys, coverage(v, run))
			s.Levels[run.Level].addRun(run, db.use.keys)
		}
		for t := range v.Tables() {
			err = cmp.Or(err, t.Corruption())
		}
	}
	if err != nil {
		s.BackgroundError = err.Error()
	}
	return s
}

func (l *LevelStats) addRun(run *version.Run, useFilters bool) {
	l.add(run, useFilters, 1)
	for _, t := range run.Tables {
		if kind := cmp.Or(t.Filter.Kind, filterblock.KindNone); !slices.Contains(l.FilterKinds, kind) {
			l.FilterKinds = append(l.FilterKinds, kind)
		}
	}
}

// coverage estimates the share of the store's keys that lie in a run's range. That is
// less than all for a run that a compaction has partly taken, for one.
func coverage(v *version.Version, run *version.Run) float64 {
	span := run.Tables[0].Span().Join(run.Tables[len(run.Tables)-1].Span())
	var covered, all int64
	for t := range v.Tables() {
		all += t.Entries
		if span.Side(t.Largest) >= 0 && span.Side(t.Smallest) <= 0 {
			covered += t.Entries
		}
	}
	return ratio(covered, all)
}

func (s *Shape) add(run *version.Run, useFilters bool, coverage float64) {
	before, unnecessary := s.Entries, 0.0
	s.Runs++
	for _, t := range run.Tables {
		s.Tables++
		s.Entries += t.Entries
		s.Tombstones += t.Tombstones
		s.TableBytes += t.Size
		s.FilterBytes += t.Filter.Bytes
		s.PrefixFilterBytes += t.PrefixFilter.Bytes
		s.IndexBytes += t.IndexBytes()
		rate := t.Filter.Rate
		if !useFilters || t.Filter.Kind == "" {
			rate = 1
		}
		unnecessary += rate * float64(t.Entries)
	}
	s.BitsPerKey = ratio(8*s.FilterBytes, s.Entries)
	s.ExpectedFalsePositives += coverage * unnecessary / float64(s.Entries-before)
}

func (s *Stats) addCounters(c *counters) {
	s.Lookups += c.lookups.Load()
	s.MemtableHits += c.memtableHits.Load()
	s.Iterators += c.iterators.Load()
	s.PrefixRuledOut += c.prefixes.RuledOut.Load()
	s.PrefixFalsePositives += c.prefixes.FalsePositives.Load()
	s.PrefixFound += c.prefixes.Found.Load()
	s.CacheHits += c.blocks.CacheHits.Load()
	s.BlockReads += c.blocks.BlockReads.Load()
	s.BytesRead += c.blocks.BytesRead.Load()
	for level := range c.outcomes {
		for outcome := range outcomeCount {
			n := c.outcomes[level][outcome].Load()
			*s.counter(outcome) += n
			*s.Levels[level].counter(outcome) += n
		}
	}
}

func (o *Outcomes) counter(outcome Outcome) *int64 {
	return [...]*int64{&o.OutOfRange, &o.RuledOut, &o.FalsePositives, &o.Found, &o.Deleted, &o.TooNew}[outcome]
}
