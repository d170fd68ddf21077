package cache

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func contents(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 1+i%7*400) }

// touch reads block i as a table would, and reports whether it was cached.
func touch(s *Shelf, i int, scanning bool) bool {
	if s.Get(i) != nil {
		return true
	}
	s.Offer(i, contents(i), scanning)
	return false
}

func TestSizeIsWhatIsHeldAndStaysBounded(t *testing.T) {
	const capacity, blocks = 100 << 10, 200
	c, random := New(capacity), rand.New(rand.NewPCG(1, 1))
	shelves := []*Shelf{c.NewShelf(blocks), c.NewShelf(blocks), c.NewShelf(blocks)}
	for step := range 5_000 {
		which := random.IntN(len(shelves))
		if touch(shelves[which], random.IntN(1+step%blocks), false); step%1000 == 0 {
			shelves[which].Drop()
			touch(shelves[which], 0, false)
			shelves[which] = c.NewShelf(blocks)
		}
		var held int64
		for _, s := range shelves {
			for i := range s.slots {
				if block := s.slots[i].load(); block != nil {
					if !bytes.Equal(block, contents(i)) {
						t.Fatalf("step %d: block %d has changed", step, i)
					}
					held += int64(cap(bytes.Clone(block))) + blockOverhead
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
	s, random := New(1<<20).NewShelf(blocks), rand.New(rand.NewPCG(1, 1))
	hits := func() (n int) {
		for range 3000 {
			if touch(s, random.IntN(hot), false) {
				n++
			}
		}
		return n
	}
	for i := hot; i < blocks; i++ {
		touch(s, i, true) // fills the cache with blocks that nobody wants again
	}
	for range 5 {
		hits()
	}
	for i := hot; i < blocks; i++ {
		touch(s, i, true)
		touch(s, hot+random.IntN(blocks-hot), false)
	}
	if got := hits(); got < 2900 {
		t.Errorf("%d of 3000 reads of the hot blocks hit", got)
	}
}
