package keyspace

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/internal/cpu"
)

// MaxRowCacheSize is the limit on Options.RowCacheSize. Emptying a larger cache would hold up
// clients for too long.
const MaxRowCacheSize = 1 << 30

const (
	// A row is its expiry (8 bytes), the lengths of its key and its value and the room
	// for the value (2 each), the key, and that room.
	rowHeaderBytes = 14
	rowAlignment   = 8
	maxRowBytes    = 32 << 10
	chunkBytes     = 256 << 10

	// A full cache is emptied once it has turned away this many rows for each that it has.
	missesPerRow = 8
	// This many waits for main memory overlap.
	groupSize = 32
)

// rowCache holds the strings that have been read lately, as Cassandra's row cache does. A
// hit waits for main memory twice, however many runs the store has.
//
// It always agrees with what the holder of the keyspace lock would read from the store.
// Holders of that lock may call get, prefetch and add at once. The other methods change rows
// that those read, so they need the lock held for writing.
//
// Rows are never evicted one by one. A full cache takes no more, and is emptied once it
// misses often enough that filling it again costs little in comparison.
type rowCache struct {
	seed   maphash.Seed
	slots  []uint64 // 32 bits of hash, then a row's offset over rowAlignment, or 0 for none
	chunks [][]byte // each made when it is first needed

	forgotten []uint32 // hashes whose rows are still to be removed

	mu            sync.Mutex // held to add a row
	end           int        // the offset of the next row
	usedSlots     int
	misses        int // since it was full
	needsClearing atomic.Bool
}

func newRowCache(capacity int64) *rowCache {
	const bytesPerSlot, slotBytes = 48, 8
	slots := 1 << bits.Len64(uint64(capacity/bytesPerSlot/2))
	return &rowCache{
		seed:   maphash.MakeSeed(),
		slots:  make([]uint64, slots),
		chunks: make([][]byte, max(0, int(capacity)-slots*slotBytes)/chunkBytes),
		end:    rowAlignment,
	}
}

// hash is never 0, which marks an empty slot.
func (c *rowCache) hash(key []byte) uint32 { return max(1, uint32(maphash.Bytes(c.seed, key))) }

// find returns the slot for a hash, and the row there, if any. Keys with equal hashes
// take turns in one slot.
func (c *rowCache) find(hash uint32) (*uint64, row) {
	for i := hash; ; i++ {
		slot := &c.slots[i&uint32(len(c.slots)-1)]
		word := atomic.LoadUint64(slot)
		if word != 0 && uint32(word>>32) != hash {
			continue
		}
		if offset := int(uint32(word)) * rowAlignment; offset != 0 {
			return slot, c.chunks[offset/chunkBytes][offset%chunkBytes:]
		}
		return slot, nil
	}
}

// get returns a key's row, or nil if it has none or that has expired. It is valid until the next write.
func (c *rowCache) get(key []byte, hash uint32, now Time) row {
	c.settle()
	_, r := c.find(hash)
	if r == nil || !bytes.Equal(r.key(), key) || r.expires().Passed(now) {
		return nil
	}
	return r
}

// prefetch starts fetching the rows for some hashes from main memory, as far as the given
// number of bytes. It appends to missing the positions of the hashes that have none.
func (c *rowCache) prefetch(missing []int, hashes []uint32, rowBytes int) []int {
	c.settle()
	var rows [groupSize]row
	for first := 0; first < len(hashes); first += groupSize {
		group := hashes[first:min(first+groupSize, len(hashes))]
		c.prefetchSlots(group)
		for i, hash := range group {
			if _, rows[i] = c.find(hash); rows[i] == nil {
				missing = append(missing, first+i)
			}
		}
		for _, r := range rows[:len(group)] {
			cpu.Prefetch(r[:min(len(r), rowBytes)])
		}
	}
	return missing
}

func (c *rowCache) prefetchSlots(hashes []uint32) {
	for _, hash := range hashes {
		cpu.Prefetch(c.slots[hash&uint32(len(c.slots)-1):][:1])
	}
}

// add copies a string that has just been read, if there is room and no need to wait.
func (c *rowCache) add(key, value []byte, expires Time) {
	size := (rowHeaderBytes + len(key) + len(value) + rowAlignment - 1) &^ (rowAlignment - 1)
	if size > maxRowBytes || len(c.chunks) == 0 || !c.mu.TryLock() {
		return
	}
	defer c.mu.Unlock()
	c.settle()
	hash := c.hash(key)
	slot, old := c.find(hash)
	if old != nil && bytes.Equal(old.key(), key) { // another reader was quicker
		return
	}
	offset := c.end
	if left := chunkBytes - offset%chunkBytes; size > left {
		offset += left
	}
	chunk := offset / chunkBytes
	if chunk == len(c.chunks) || c.usedSlots >= len(c.slots)/4*3 {
		if c.misses++; c.misses > missesPerRow*c.usedSlots {
			c.needsClearing.Store(true)
		}
		return
	}
	if c.chunks[chunk] == nil {
		c.chunks[chunk] = make([]byte, chunkBytes)
	}
	r := row(c.chunks[chunk][offset%chunkBytes:][:size])
	r.init(key)
	r.set(value, expires)
	c.end = offset + size
	if atomic.SwapUint64(slot, uint64(hash)<<32|uint64(offset/rowAlignment)) == 0 {
		c.usedSlots++
	}
}

// replace is for a key that has just been read, and is likely to be read again.
// If the caller has the key's row, that spares a search.
func (c *rowCache) replace(r row, key, value []byte, expires Time) {
	if r == nil {
		_, r = c.find(c.hash(key))
	}
	if r != nil && bytes.Equal(r.key(), key) && len(value) <= r.room() {
		r.set(value, expires)
	} else {
		c.forget(key)
		c.add(key, value, expires)
	}
}

// forget removes a key's row, but only in the next settle, so that a pipeline of writes
// waits for its slots together. The caller must settle before it releases the keyspace lock.
func (c *rowCache) forget(key []byte) {
	if c.usedSlots > 0 {
		if c.forgotten = append(c.forgotten, c.hash(key)); len(c.forgotten) == groupSize {
			c.settle()
		}
	}
}

// settle has nothing to do when a reader calls it.
func (c *rowCache) settle() {
	if len(c.forgotten) == 0 {
		return
	}
	c.prefetchSlots(c.forgotten)
	for _, hash := range c.forgotten {
		if slot, r := c.find(hash); r != nil {
			*slot = uint64(hash) << 32 // a search for another hash must still go on past it
		}
	}
	c.forgotten = c.forgotten[:0]
}

func (c *rowCache) clear() {
	if c.usedSlots == 0 {
		return
	}
	clear(c.slots)
	c.forgotten = c.forgotten[:0]
	c.end, c.usedSlots, c.misses = rowAlignment, 0, 0
	c.needsClearing.Store(false)
}

// row starts with one row of a rowCache.
type row []byte

func (r row) expires() Time { return Time(binary.LittleEndian.Uint64(r)) }
func (r row) keyEnd() int   { return rowHeaderBytes + int(binary.LittleEndian.Uint16(r[8:])) }
func (r row) key() []byte   { return r[rowHeaderBytes:r.keyEnd()] }
func (r row) value() []byte { return r[r.keyEnd():][:binary.LittleEndian.Uint16(r[10:])] }
func (r row) room() int     { return int(binary.LittleEndian.Uint16(r[12:])) }

// init gives the value all of r that the key leaves.
func (r row) init(key []byte) {
	binary.LittleEndian.PutUint16(r[8:], uint16(len(key)))
	binary.LittleEndian.PutUint16(r[12:], uint16(len(r)-rowHeaderBytes-len(key)))
	copy(r.key(), key)
}

func (r row) set(value []byte, expires Time) {
	binary.LittleEndian.PutUint64(r, uint64(expires))
	binary.LittleEndian.PutUint16(r[10:], uint16(len(value)))
	copy(r.value(), value)
}
