package keyspace

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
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

// Key is a key that Scan found.
type Key struct {
	Name string
	Kind Kind
}

// Scan returns the next page of at most count keys that start with prefix, and
// the cursor for the page after it. Cursor 0 is both the start and the end. Keys
// come in order, so a key that exists throughout is returned exactly once.
func (t *Tx) Scan(cursor uint64, prefix string, count int) (found []Key, next uint64, err error) {
	p := page{start: prefix, prefix: prefix, count: count, kinds: map[string]Kind{}}
	if cursor != 0 {
		key, ok := t.s.cursors.use(cursor)
		if !ok {
			return nil, 0, ErrCursor
		}
		p.start = max(p.start, key)
	}
	// Filters come second, because a filter hides a string of the same name.
	for _, namespace := range []string{"", metaPrefix} {
		if err := t.addStoredKeys(&p, namespace); err != nil {
			return nil, 0, err
		}
	}
	for _, w := range t.pending.writes {
		p.add(string(w.key), w.value)
	}

	names := slices.Sorted(maps.Keys(p.kinds))
	if len(names) > count {
		p.bounds = append(p.bounds, names[count])
	}
	if len(p.bounds) > 0 {
		bound := slices.Min(p.bounds)
		n, _ := slices.BinarySearch(names, bound)
		names = names[:n]
		next = t.s.cursors.add(bound)
	}
	for _, name := range names {
		found = append(found, Key{name, p.kinds[name]})
	}
	return found, next, nil
}

// page collects the keys of one call to Scan, from several sources.
type page struct {
	start, prefix string
	count         int

	kinds  map[string]Kind
	bounds []string // the first key left out, for each source that has more
}

// add applies a record to the page. A nil value is a deletion.
func (p *page) add(key string, value []byte) {
	name, isFilter := strings.CutPrefix(key, metaPrefix)
	switch {
	case name < p.start || !strings.HasPrefix(name, p.prefix) || strings.HasPrefix(name, reservedPrefix):
	case value == nil:
		delete(p.kinds, name)
	case isFilter:
		p.kinds[name] = Kind(value[0]) // the first field of meta
	default:
		p.kinds[name] = String
	}
}

// addStoredKeys adds the first stored keys of a namespace: "" for strings, or
// metaPrefix for filters.
func (t *Tx) addStoredKeys(p *page, namespace string) error {
	it := t.storeIterator(kv.Range{Start: []byte(namespace + p.start), End: kv.Prefix([]byte(namespace + p.prefix)).End})
	count, size := 0, 0
	for ok := it.First(); ok; {
		if err := t.Interrupted(); err != nil {
			return errors.Join(err, it.Close())
		}
		if namespace == "" && isReserved(it.Key()) {
			ok = it.SeekGE(kv.Prefix([]byte(reservedPrefix)).End)
			continue
		}
		key := string(it.Key())
		if count == p.count || size >= maxPageBytes {
			p.bounds = append(p.bounds, key[len(namespace):])
			break
		}
		value := []byte{} // a string's value is not needed
		if namespace == metaPrefix {
			value = it.Value()
		}
		p.add(key, value)
		count++
		size += len(key) - len(namespace)
		ok = it.Next()
	}
	return it.Close()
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
