package kv

import (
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
	_                     [64]byte // keeps shards off each other's cache lines
}

// counterShards lets each core count in memory of its own. A sync.Pool is the
// one thing in Go that knows which core is asking; here it only hands out
// pointers to shards, so nothing is lost when it forgets one.
type counterShards struct {
	all   []counters
	next  atomic.Uint32
	byCPU sync.Pool
}

func (s *counterShards) init() {
	s.all = make([]counters, 4*runtime.GOMAXPROCS(0))
	all := s.all
	s.byCPU.New = func() any { return &all[s.next.Add(1)%uint32(len(all))] }
}

func (s *counterShards) local() *counters {
	c := s.byCPU.Get().(*counters)
	s.byCPU.Put(c)
	return c
}

// totals is what writers and background work count.
type totals struct {
	logBytes, flushBytes, compactionBytes atomic.Int64
	flushes, compactions                  atomic.Int64
	stalls, stallTime                     atomic.Int64
}
