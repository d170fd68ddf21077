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
	case name < p.start || !strings.HasPrefix(name, p.prefix) || strings.HasPrefix(name, reserved):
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
			ok = it.SeekGE(kv.Prefix([]byte(reserved)).End)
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

// cursors stands numbers in for keys, since clients parse a cursor as one. Used
// cursors are kept for retries, but apart, so that a fast scan never pushes out
// the cursor of a slow one.
type cursors struct {
	mu           sync.Mutex
	last         uint64
	unused, used cursorCache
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
type cursorCache struct {
	newer, older map[uint64]string
	newerBytes   int
}

func (g *cursorCache) put(cursor uint64, key string) {
	if g.newer == nil || g.newerBytes > generationBytes {
		g.newer, g.older, g.newerBytes = map[uint64]string{}, g.newer, 0
	}
	g.newer[cursor] = key
	g.newerBytes += len(key) + cursorCostBytes
}

func (g *cursorCache) take(cursor uint64) (key string, ok bool) {
	if key, ok = g.newer[cursor]; ok {
		delete(g.newer, cursor)
		g.newerBytes -= len(key) + cursorCostBytes
		return key, true
	}
	key, ok = g.older[cursor]
	delete(g.older, cursor)
	return key, ok
}
