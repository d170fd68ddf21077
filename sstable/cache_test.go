package sstable

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func contents(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 1+i%7*400) }

func tableOf(c *Cache, blocks int) *Reader {
	return &Reader{cached: tableCache{cache: c, slots: make([]cacheSlot, blocks)}}
}

// touch reads block i as a table would, and reports whether it was cached.
func touch(r *Reader, i int) bool {
	if r.cached.get(i) != nil {
		return true
	}
	r.cached.offer(i, contents(i))
	return false
}

func TestSizeIsWhatIsHeldAndStaysBounded(t *testing.T) {
	const capacity, blocks = 100 << 10, 200
	c, random := NewCache(capacity), rand.New(rand.NewPCG(1, 1))
	tables := []*Reader{tableOf(c, blocks), tableOf(c, blocks), tableOf(c, blocks)}
	for step := range 5_000 {
		which := random.IntN(len(tables))
		if touch(tables[which], random.IntN(1+step%blocks)); step%1000 == 0 {
			tables[which].Uncache()
			touch(tables[which], 0)
			tables[which] = tableOf(c, blocks)
		}
		var held int64
		for _, s := range tables {
			for i := range s.cached.slots {
				if block := s.cached.slots[i].load(); block != nil {
					if !bytes.Equal(block, contents(i)) {
						t.Fatalf("step %d: block %d has changed", step, i)
					}
					held += int64(cap(bytes.Clone(block))) + residentOverhead
				}
			}
		}
		if held != c.Size() || held > capacity {
			t.Fatalf("step %d: holds %d bytes and reports %d", step, held, c.Size())
		}
	}
}

func TestHotBlocksGetInAndOutlastScans(t *testing.T) {
	const hot, blocks = 300, 100_000
	s, random := tableOf(NewCache(1<<20), blocks), rand.New(rand.NewPCG(1, 1))
	hits := func() (n int) {
		for range 3000 {
			if touch(s, random.IntN(hot)) {
				n++
			}
		}
		return n
	}
	for i := hot; i < blocks; i++ {
		touch(s, i) // fills the cache with blocks that nobody wants again
	}
	for range 5 {
		hits()
	}
	for i := hot; i < blocks; i++ {
		touch(s, i)
		touch(s, hot+random.IntN(blocks-hot))
	}
	if got := hits(); got < 2900 {
		t.Errorf("%d of 3000 reads of the hot blocks hit", got)
	}
}
