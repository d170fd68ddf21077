package keyspace

import (
	"errors"
	"math/rand/v2"
	"sync"

	"github.com/siftkv/siftkv/kv"
)

const (
	// maxPageBytes is the size of keys at which a page ends early.
	maxPageBytes = 1 << 20
	// generationBytes is the capacity of one generation of a cursorCache. A cursor
	// takes the length of its key plus cursorOverheadBytes.
	generationBytes     = 8 << 20
	cursorOverheadBytes = 64
)

// ErrCursor means that a cursor was never returned by Scan, or has been evicted.
var ErrCursor = errors.New("invalid cursor")

// Scan is Walk for one page of at most count keys. It returns the cursor for the
// next page. Cursor 0 is both the start and the end. Keys come in order, so a key
// that exists throughout is visited exactly once.
func (t *Tx) Scan(cursor uint64, prefix string, count int, visit Visitor) (next uint64, err error) {
	r := kv.Prefix([]byte(prefix))
	if cursor != 0 {
		key, ok := t.s.cursors.use(cursor)
		if !ok {
			return 0, ErrCursor
		}
		r.Start = []byte(max(prefix, key))
	}
	size := 0
	err = t.Walk(r, func(key []byte, e Entry) bool {
		if count == 0 || size >= maxPageBytes {
			next = t.s.cursors.add(string(key))
			return false
		}
		count--
		size += len(key)
		return visit(key, e)
	})
	return next, err
}

// cursors maps cursor numbers to keys, because clients parse a cursor as a number.
// Used cursors are kept for retries, but in a separate cache, so that a fast scan
// never evicts the cursor of a slow one. It is safe for concurrent use.
type cursors struct {
	mu           sync.Mutex
	last         uint64
	unused, used cursorCache
}

func (c *cursors) add(key string) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last == 0 {
		c.last = rand.Uint64N(1 << 52) // so that a cursor from an earlier run is refused
	}
	c.last++
	c.unused.put(c.last, key)
	return c.last
}

func (c *cursors) use(cursor uint64) (key string, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key, ok = c.unused.take(cursor)
	if !ok {
		key, ok = c.used.take(cursor)
	}
	if ok {
		c.used.put(cursor, key)
	}
	return key, ok
}

// cursorCache is a map with two generations. When the newer one is full, the older
// one is evicted.
type cursorCache struct {
	newer, older map[uint64]string
	newerBytes   int
}

func (g *cursorCache) put(cursor uint64, key string) {
	if g.newer == nil || g.newerBytes > generationBytes {
		*g = cursorCache{newer: map[uint64]string{}, older: g.newer}
	}
	g.newer[cursor] = key
	g.newerBytes += len(key) + cursorOverheadBytes
}

func (g *cursorCache) take(cursor uint64) (key string, ok bool) {
	key, ok = g.newer[cursor]
	if ok {
		delete(g.newer, cursor)
		g.newerBytes -= len(key) + cursorOverheadBytes
		return key, true
	}
	key, ok = g.older[cursor]
	delete(g.older, cursor)
	return key, ok
}
