package kv

import (
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/kv/internal/compaction"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/sstable"
)

// counters is one shard of what reads count.
type counters struct {
	lookups, memtableHits, iterators atomic.Int64
	runsScanned                      atomic.Int64 // the number of runs under each iterator so far
	prefixes                         version.PrefixCounters
	blocks                           sstable.Counters
	outcomes                         [version.Levels][outcomeCount]atomic.Int64
	endedInLastRun                   atomic.Bool // of the latest lookup; see prefetch
	_                                [64]byte    // keeps shards off each other's cache lines
}

// count records how a lookup's visit to one memtable or table ended.
func (l *lookup) count(source version.Source, outcome Outcome) {
	if source.Run != nil {
		l.counters.outcomes[source.Run.Level][outcome].Add(1)
	} else if outcome.isAnswer() {
		l.counters.memtableHits.Add(1)
	}
}

// counterShards lets each core count in memory of its own.
type counterShards []counters

func newCounterShards() counterShards {
	return make(counterShards, 1<<bits.Len(uint(4*runtime.GOMAXPROCS(0)-1)))
}

// reads sums up for the scheduler what readers have done. An iterator has to seek in
// each run, which counts for several visits.
func (s counterShards) reads() (sum compaction.Reads) {
	const visitsPerSeek = 16
	for i := range s {
		sum.OpenIterators += s[i].iterators.Load()
		sum.Lookups += s[i].lookups.Load()
		sum.Visits += visitsPerSeek * s[i].runsScanned.Load()
		for level := range s[i].outcomes {
			sum.Visits += s[i].outcomes[level][OutOfRange].Load() + s[i].outcomes[level][RuledOut].Load()
		}
	}
	return sum
}

// A sync.Pool keeps its items by core, so this one gives each core a number. It is
// global because the runtime keeps a pool alive for two more collections, and one
// inside a DB would keep a closed store alive.
var (
	lastCoreNumber atomic.Uint32
	coreNumbers    = sync.Pool{New: func() any { return uint8(lastCoreNumber.Add(1)) }}
)

func (s counterShards) local() *counters {
	number := coreNumbers.Get()
	coreNumbers.Put(number)
	return &s[int(number.(uint8))&(len(s)-1)]
}
