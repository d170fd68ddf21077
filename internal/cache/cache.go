// Package cache keeps decoded data blocks in a bounded amount of memory.
//
// Each table has a Shelf with one slot for each of its blocks, so a hit is one
// atomic load: there is no shared map and no lock. Eviction is CLOCK.
package cache

import (
	"bytes"
	"container/list"
	"math"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/internal/cpu"
)

const (
	blockOverhead = 16 // for its place in Shelf.resident
	// The cache remembers one recent miss for this many bytes of capacity.
	bytesPerGhost = 32 << 10
)

// Cache is safe for concurrent use.
type Cache struct {
	capacity int64
	size     atomic.Int64
	ghosts   []atomic.Uint32
	shelfIDs atomic.Uint32

	mu      sync.Mutex
	shelves list.List // those with blocks; the clock's hand is at the front one
}

// New returns a cache that holds at most capacity bytes, overhead included.
func New(capacity int64) *Cache {
	return &Cache{capacity: capacity, ghosts: make([]atomic.Uint32, min(capacity/bytesPerGhost+8, 1<<20))}
}

// Size returns the bytes held.
func (c *Cache) Size() int64 { return c.size.Load() }

// Shelf holds the cached blocks of one table.
type Shelf struct {
	slots []slot
	cache *Cache
	id    uint32

	// Guarded by cache.mu.
	resident []resident
	hand     int // in resident
	place    *list.Element
	dropped  bool
}

// NewShelf returns an empty shelf for that many blocks.
func (c *Cache) NewShelf(blocks int) *Shelf {
	return &Shelf{slots: make([]slot, blocks), cache: c, id: c.shelfIDs.Add(1)}
}

// resident is a slot in use, and the memory that it costs.
type resident struct{ slot, cost int32 }

// Get returns block i, or nil. Its bytes never change and its memory is never
// reused, so the caller may keep it after it is evicted.
func (s *Shelf) Get(i int) []byte {
	slot := &s.slots[i]
	block := slot.load()
	if block != nil && !slot.used.Load() {
		slot.used.Store(true)
	}
	return block
}

// Peek is a Get that does not count as a use.
func (s *Shelf) Peek(i int) []byte { return s.slots[i].load() }

// Prefetch prepares for a Get of a block from first up to end.
func (s *Shelf) Prefetch(first, end int) { cpu.Prefetch(s.slots[first:end]) }

// Offer gives the cache a chance to copy block i, which was just read. While
// there is room it does. Once it is full it takes only a block that missed a
// short while ago too, and none that a long scan came across, so that blocks read
// once neither push out hot ones nor feed the garbage collector.
func (s *Shelf) Offer(i int, data []byte, scanning bool) {
	c := s.cache
	need := int64(len(data)+len(data)/4) + blockOverhead // the allocator rounds up
	if need > c.capacity || c.Size()+need > c.capacity && (scanning || !s.missedRecently(i)) {
		return
	}
	block := bytes.Clone(data)
	cost := int64(cap(block)) + blockOverhead

	c.mu.Lock()
	defer c.mu.Unlock()
	if s.dropped || s.slots[i].load() != nil || cost > min(c.capacity, math.MaxInt32) {
		return
	}
	for c.Size()+cost > c.capacity {
		c.stepClock()
	}
	if s.place == nil {
		s.place = c.shelves.PushBack(s)
	}
	s.resident = append(s.resident, resident{int32(i), int32(cost)})
	c.size.Add(cost)
	s.slots[i].store(block)
}

// missedRecently records a miss, and reports whether the last miss recorded in
// the same place was for the same block.
func (s *Shelf) missedRecently(i int) bool {
	hash := (uint64(s.id)<<32 | uint64(i)) * 0x9e3779b97f4a7c15
	mark := uint32(hash >> 32)
	ghosts := s.cache.ghosts
	return ghosts[uint64(mark)*uint64(len(ghosts))>>32].Swap(mark) == mark
}

// stepClock looks at one block. It evicts it unless it was used since the hand
// last came by.
func (c *Cache) stepClock() {
	s := c.shelves.Front().Value.(*Shelf)
	switch {
	case s.hand >= len(s.resident):
		s.hand = 0
		c.shelves.MoveToBack(s.place)
	case s.slots[s.resident[s.hand].slot].used.Swap(false):
		s.hand++
	default:
		s.evict(s.hand)
		s.hand++ // past the newest block, which evict moved here
	}
}

func (s *Shelf) evict(at int) {
	s.slots[s.resident[at].slot].store(nil)
	s.cache.size.Add(-int64(s.resident[at].cost))
	last := len(s.resident) - 1
	s.resident[at], s.resident = s.resident[last], s.resident[:last]
	if last == 0 {
		s.cache.shelves.Remove(s.place)
		s.resident, s.hand, s.place = nil, 0, nil
	}
}

// Drop evicts the shelf's blocks and refuses later ones.
func (s *Shelf) Drop() {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	s.dropped = true
	for len(s.resident) > 0 {
		s.evict(0)
	}
}
