package manifest

import (
	"cmp"
	"maps"
	"slices"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/internal/corruption"
)

// Settings are the options that a store remembers.
type Settings struct {
	Filter       filterblock.Policy     `json:"filter"`
	Prefix       filterblock.PrefixRule `json:"prefix"`
	MemtableSize int64                  `json:"memtable_size"`
}

// Log is a live write-ahead log.
type Log struct {
	Number uint64 `json:"number"`
	// Synced is a length that the log is known to have reached durably. It is
	// recorded when the log is closed, so that cutting a closed log is noticed.
	Synced int64 `json:"synced"`
}

// Table is a live table.
type Table struct {
	Number      uint64 `json:"number"`
	Level       int    `json:"level"`
	Size        int64  `json:"size"`
	Fingerprint uint32 `json:"fingerprint"`
	Smallest    []byte `json:"smallest"`
	Largest     []byte `json:"largest"`
	Hides       int64  `json:"hides,omitempty"`
}

// Edit is one record of the manifest. A zero field changes nothing.
type Edit struct {
	corruption.Features
	Settings   Settings `json:"settings,omitzero"`
	FlushedSeq uint64   `json:"flushed_seq,omitempty"`
	OldestLog  uint64   `json:"oldest_log,omitempty"` // the logs below it are dead
	Logs       []Log    `json:"logs,omitempty"`       // added or updated
	Removed    []uint64 `json:"removed,omitempty"`
	Added      []Table  `json:"added,omitempty"`
}

// State is the sum of all edits.
//
// It always names at least one log, and a flush deletes that log. So if the
// manifest ever loses synced edits, it names a file that is gone, and the loss
// is noticed.
type State struct {
	Settings   Settings
	FlushedSeq uint64 // the logs go on from the next sequence number
	logs       map[uint64]Log
	tables     map[uint64]Table
}

// Logs returns the live logs, oldest first.
func (s *State) Logs() []Log {
	return slices.SortedFunc(maps.Values(s.logs), func(a, b Log) int { return cmp.Compare(a.Number, b.Number) })
}

// Tables returns the live tables, in the order of their numbers.
func (s *State) Tables() []Table {
	return slices.SortedFunc(maps.Values(s.tables), func(a, b Table) int { return cmp.Compare(a.Number, b.Number) })
}

func (s *State) apply(e *Edit) {
	s.Settings = cmp.Or(e.Settings, s.Settings)
	s.FlushedSeq = max(s.FlushedSeq, e.FlushedSeq)
	maps.DeleteFunc(s.logs, func(number uint64, _ Log) bool { return number < e.OldestLog })
	for _, log := range e.Logs {
		s.logs[log.Number] = log
	}
	for _, number := range e.Removed {
		delete(s.tables, number)
	}
	for _, t := range e.Added {
		s.tables[t.Number] = t
	}
}

// whole returns the one edit that gives this state.
func (s *State) whole() *Edit {
	return &Edit{Settings: s.Settings, FlushedSeq: s.FlushedSeq, Logs: s.Logs(), Added: s.Tables()}
}
