package keyspace

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/siftkv/siftkv/kv"
)

const (
	// A page of keys ends early at this size.
	maxPageBytes = 1 << 20
	// Each generation of cursors holds this much, counting cursorCostBytes for each.
	generationBytes = 8 << 20
	cursorCostBytes = 64
)

// ErrCursor means that Scan never gave a cursor, or has forgotten it.
var ErrCursor = errors.New("invalid cursor")

// Key is a key that Scan found.
type Key struct {
	Name string
	Kind Kind
}

// Scan returns the next page of at most count keys that start with prefix, and
// the cursor for the page after it. Cursor 0 is both the start and the end. Keys
// come in order, so one that exists throughout comes exactly once.
func (t *Tx) Scan(cursor uint64, prefix string, count int) (found []Key, next uint64, err error) {
	start := prefix
	if cursor != 0 {
		key, ok := t.s.cursors.use(cursor)
		if !ok {
			return nil, 0, ErrCursor
		}
		start = max(start, key)
	}
	// Each source gives the first of its keys, and then one that bounds the page.
	var keys, bounds []string
	for _, within := range []string{"", headPrefix} {
		page, bound, err := t.s.page(within, start, prefix, count)
		if err != nil {
			return nil, 0, err
		}
		keys, bounds = append(keys, page...), append(bounds, bound...)
	}
	for _, w := range t.s.pending.writes {
		key := string(w.key)
		if key = strings.TrimPrefix(key, headPrefix); key >= start && strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	if keys = slices.Compact(keys); len(keys) > count {
		bounds = append(bounds, keys[count])
	}
	if len(bounds) > 0 {
		bound := slices.Min(bounds)
		n, _ := slices.BinarySearch(keys, bound)
		keys, next = keys[:n], t.s.cursors.add(bound)
	}
	for _, key := range keys {
		value, written := t.s.pending.find([]byte(key))
		if f := t.s.filters[key]; f != nil {
			found = append(found, Key{key, f.head.Kind})
		} else if !strings.HasPrefix(key, reserved) && (!written || value != nil) {
			found = append(found, Key{key, String})
		}
	}
	return found, next, nil
}

// page lists the stored keys under within, without it. If more follow, bound
// holds the first of them.
func (s *Space) page(within, start, prefix string, count int) (keys, bound []string, err error) {
	it := s.db.NewIterator(kv.Range{Start: []byte(within + start), End: kv.Prefix([]byte(within + prefix)).End})
	size := 0
	for ok := it.First(); ok; {
		if within == "" && isReserved(it.Key()) {
			ok = it.SeekGE(kv.Prefix([]byte(reserved)).End)
			continue
		}
		key := string(it.Key()[len(within):])
		if len(keys) == count || size >= maxPageBytes {
			bound = []string{key}
			break
		}
		keys, size, ok = append(keys, key), size+len(key), it.Next()
	}
	return keys, bound, it.Close()
}

// cursors stands numbers in for keys, since clients parse a cursor as one. Used
// cursors are kept for retries, but apart, so that a fast scan never pushes out
// the cursor of a slow one.
type cursors struct {
	mu           sync.Mutex
	last         uint64
	unused, used generations
}

func (c *cursors) add(key string) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last == 0 {
		c.last = rand.Uint64N(1 << 52) // so that one from an earlier run is refused
	}
	c.last++
	c.unused.put(c.last, key)
	return c.last
}

func (c *cursors) use(cursor uint64) (key string, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if key, ok = c.unused.take(cursor); !ok {
		key, ok = c.used.take(cursor)
	}
	if ok {
		c.used.put(cursor, key)
	}
	return key, ok
}

// generations is a map that forgets its older half when the newer one is full.
type generations struct {
	newer, older map[uint64]string
	newerBytes   int
}

func (g *generations) put(cursor uint64, key string) {
	if g.newer == nil || g.newerBytes > generationBytes {
		g.newer, g.older, g.newerBytes = map[uint64]string{}, g.newer, 0
	}
	g.newer[cursor] = key
	g.newerBytes += len(key) + cursorCostBytes
}

func (g *generations) take(cursor uint64) (key string, ok bool) {
	if key, ok = g.newer[cursor]; ok {
		delete(g.newer, cursor)
		g.newerBytes -= len(key) + cursorCostBytes
		return key, true
	}
	key, ok = g.older[cursor]
	delete(g.older, cursor)
	return key, ok
}
