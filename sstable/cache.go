package sstable

import (
	"bytes"
	"container/list"
	"math"
	"sync"
	"sync/atomic"
)

const residentOverhead = 16 // for a block's place in tableCache.resident

// Cache keeps decoded data blocks in a bounded amount of memory. It is safe for
// concurrent use, and any number of tables may share one.
//
// Each table has a slot for each of its blocks, so a hit is one atomic load:
// there is no shared map and no lock. Eviction is CLOCK.
type Cache struct {
	capacity    int64
	size        atomic.Int64
	missedBytes atomic.Int64 // since it was full: the clock by which misses are timed
	slowReturns atomic.Int64 // misses of blocks that were slow to return

	mu     sync.Mutex // held to add or evict a block
	tables list.List  // those with cached blocks; the clock's hand is at the front one
}

// NewCache returns a cache that holds at most capacity bytes, overhead included.
func NewCache(capacity int64) *Cache { return &Cache{capacity: capacity} }

// Size returns the bytes held.
func (c *Cache) Size() int64 { return c.size.Load() }

// tableCache is one table's part of a Cache.
type tableCache struct {
	slots []cacheSlot // one for each block, once the index is loaded
	cache *Cache

	// Guarded by cache.mu.
	resident []residentBlock
	hand     int // in resident
	element  *list.Element
	dropped  bool
}

type residentBlock struct{ slot, cost int32 }

// get returns block i, or nil. Its bytes never change and its memory is never
// reused, so the caller may keep it after it is evicted.
func (t *tableCache) get(i int) []byte {
	slot := &t.slots[i]
	block := slot.load()
	if block != nil && slot.use.Load() == 0 {
		slot.use.Store(1)
	}
	return block
}

// offer gives the cache a chance to copy block i, or the large value in it, which was just read.
func (t *tableCache) offer(i int, data []byte) {
	c := t.cache
	need := int64(len(data)+len(data)/4) + residentOverhead // the allocator rounds up
	if need > c.capacity || c.Size()+need > c.capacity && !c.admits(&t.slots[i], len(data)) {
		return
	}
	block := bytes.Clone(data)
	cost := int64(cap(block)) + residentOverhead

	c.mu.Lock()
	defer c.mu.Unlock()
	if t.dropped || t.slots[i].load() != nil || cost > min(c.capacity, math.MaxInt32) {
		return
	}
	for c.Size()+cost > c.capacity {
		c.advanceHand()
	}
	if t.element == nil {
		t.element = c.tables.PushBack(t)
	}
	t.resident = append(t.resident, residentBlock{int32(i), int32(cost)})
	c.size.Add(cost)
	t.slots[i].use.Store(0)
	t.slots[i].store(block)
}

// admits is the admission policy of a full cache. It records a miss, and looks
// at how many bytes have missed since this block last did. A block that would
// have been evicted by now stays out, so a long scan displaces nothing. Evenly
// spread reads come back in time by chance, and copying all of those would only
// feed the garbage collector, so of those that are slow to return, one in six gets in.
func (c *Cache) admits(slot *cacheSlot, blockBytes int) bool {
	const unit, oneIn = 256, 6
	now := uint32(c.missedBytes.Add(int64(blockBytes))/unit) + 2
	last := slot.use.Swap(now)
	distance := int64(now-last) * unit
	if last < 2 || distance > c.capacity {
		return false
	}
	return distance <= c.capacity/16 || c.slowReturns.Add(1)%oneIn == 0
}

// advanceHand looks at one block, and evicts it unless it was used since the
// hand last came by.
func (c *Cache) advanceHand() {
	t := c.tables.Front().Value.(*tableCache)
	if t.hand >= len(t.resident) {
		t.hand = 0
		c.tables.MoveToBack(t.element)
		return
	}
	if t.slots[t.resident[t.hand].slot].use.Swap(0) == 0 {
		t.evict(t.hand)
	}
	t.hand++ // after an eviction, past the newest block, which has moved here
}

func (t *tableCache) evict(at int) {
	t.slots[t.resident[at].slot].store(nil)
	t.cache.size.Add(-int64(t.resident[at].cost))
	last := len(t.resident) - 1
	t.resident[at] = t.resident[last]
	t.resident = t.resident[:last]
	if last == 0 {
		t.cache.tables.Remove(t.element)
		t.resident, t.element = nil, nil
	}
}

// Uncache takes the table's blocks out of the cache, for good.
func (r *Reader) Uncache() {
	t := &r.cached
	t.cache.mu.Lock()
	defer t.cache.mu.Unlock()
	t.dropped = true
	for len(t.resident) > 0 {
		t.evict(0)
	}
}
