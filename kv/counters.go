package kv

import (
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/sstable"
)

// counters is one shard of what reads count.
type counters struct {
	lookups, memtableHits atomic.Int64
	blocks                sstable.Counters
	outcomes              [levels.Count][outcomeCount]atomic.Int64
	endedInLastRun        atomic.Bool // of the latest single lookup; see prefetchOne
	_                     [64]byte    // keeps shards off each other's cache lines
}

// counterShards lets each core count in memory of its own.
type counterShards []counters

func newCounterShards() counterShards {
	return make(counterShards, 1<<bits.Len(uint(4*runtime.GOMAXPROCS(0)-1)))
}

// A sync.Pool is the one thing in Go that knows which core is asking. This one
// hands each core a number. It is not part of a DB, because the runtime holds on
// to a pool, and would to a closed store, for two more collections.
var (
	lastCoreNumber atomic.Uint32
	coreNumbers    = sync.Pool{New: func() any { return uint8(lastCoreNumber.Add(1)) }}
)

func (s counterShards) local() *counters {
	number := coreNumbers.Get()
	coreNumbers.Put(number)
	return &s[int(number.(uint8))&(len(s)-1)]
}

// totals is what writers and background work count.
type totals struct {
	logBytes, flushBytes, compactionBytes atomic.Int64
	flushes, compactions                  atomic.Int64
	stalls, stallTime                     atomic.Int64
}
