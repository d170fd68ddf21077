package kv

import (
	"bytes"
	"slices"
	"sync"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/internal/merge"
)

// cursor is the reusable inside of an Iterator. It turns the merged stream of
// all versions into the live keys that one sequence number sees.
type cursor struct {
	db      *DB
	version *levels.Version
	seq     uint64
	bounds  Range
	scan    levels.Scan
	runs    []levels.Iterator
	merged  merge.Iterator

	key, value []byte       // current; they may point into the merged entry
	lastOfKey  bool         // going forward, no older version of key can follow
	behind     *entry.Entry // going backward, the entry before the current key

	boundsBuf, keyBuf, valueBuf, skipStart, skipEnd []byte
}

// A buffer that a huge value has grown beyond this is not kept for reuse.
const maxPooledBytes = 1 << 20

var cursorPool = sync.Pool{New: func() any { return &cursor{boundsBuf: []byte{}} }}

// newCursor takes over the pin on v.
func newCursor(db *DB, v *view, seq uint64, r Range) *cursor {
	c := cursorPool.Get().(*cursor)
	c.db, c.version, c.seq = db, v.Version, seq
	c.boundsBuf = append(append(c.boundsBuf[:0], r.Start...), r.End...)
	if c.bounds = (Range{Start: c.boundsBuf[:len(r.Start)]}); r.End != nil {
		c.bounds.End = c.boundsBuf[len(r.Start):]
	}
	if r.isEmpty() {
		return c
	}
	c.scan = levels.Scan{Span: c.bounds.span(), Counters: &db.counters.local().blocks}
	if db.useFilters {
		c.scan.Prefix = c.bounds.sharedStart()
	}
	for _, b := range v.buffers {
		c.merged.Sources = b.AppendIterators(c.merged.Sources)
	}
	c.runs = slices.Grow(c.runs, len(v.Runs))[:len(v.Runs)]
	for i, run := range v.Runs {
		if c.runs[i].Reset(run, &c.scan) {
			c.merged.Sources = append(c.merged.Sources, &c.runs[i])
		}
	}
	return c
}

func (c *cursor) close() {
	for i := range c.runs {
		c.runs[i].Close()
	}
	c.merged.Reset()
	c.version.Unref()
	c.db, c.version, c.runs, c.scan = nil, nil, c.runs[:0], levels.Scan{}
	c.key, c.value, c.behind = nil, nil, nil
	if cap(c.valueBuf) <= maxPooledBytes {
		cursorPool.Put(c)
	}
}

// forward finds the first live key from e on. A key's newest version comes
// first. With pastKey, the versions of c.key are passed over.
func (c *cursor) forward(e *entry.Entry, pastKey bool) (found bool) {
	dead := 0
	for ; e != nil && (c.bounds.End == nil || bytes.Compare(e.Key, c.bounds.End) < 0); e = c.merged.Next() {
		if e.Seq > c.seq {
			dead = c.countDead(dead, e)
			continue
		}
		if !pastKey || !bytes.Equal(e.Key, c.key) {
			// Only a key's oldest version can have sequence number 0.
			c.key, c.value, c.lastOfKey, pastKey = e.Key, e.Value, e.Seq == 0 && e.Kind == entry.Put, true
			if !c.lastOfKey {
				c.keepKey()
			}
			if found = e.Kind == entry.Put; found {
				break
			}
		}
		dead = c.countDead(dead, e)
	}
	c.reportDead(dead)
	return found
}

// takeSettled is forward's shortcut for most entries of a long scan: those that
// compaction has left as their key's only version.
func (c *cursor) takeSettled(e *entry.Entry) bool {
	if e == nil || e.Seq != 0 || e.Kind != entry.Put || !c.lastOfKey || c.bounds.End != nil && string(e.Key) >= string(c.bounds.End) {
		return false
	}
	c.key, c.value = e.Key, e.Value
	return true
}

// backward finds the first live key from e back. A key's newest version comes
// last, so a key is known only when the one before it turns up.
func (c *cursor) backward(e *entry.Entry) (found bool) {
	dead := 0
	for ; e != nil; e = c.merged.Prev() {
		if len(c.bounds.Start) > 0 && bytes.Compare(e.Key, c.bounds.Start) < 0 {
			e = nil
			break
		}
		if found && !bytes.Equal(e.Key, c.key) {
			break
		}
		if e.Seq > c.seq {
			dead = c.countDead(dead, e)
			continue
		}
		c.key, c.valueBuf = e.Key, append(c.valueBuf[:0], e.Value...)
		c.keepKey()
		if found || e.Kind != entry.Put {
			dead = c.countDead(dead, e)
		}
		found = e.Kind == entry.Put
	}
	c.value, c.behind = c.valueBuf, e
	c.reportDead(dead)
	return found && c.merged.Err() == nil
}

// keepKey makes the current key outlast the next move, and returns it.
func (c *cursor) keepKey() []byte {
	c.keyBuf = append(c.keyBuf[:0], c.key...)
	c.key = c.keyBuf
	return c.key
}

func (c *cursor) countDead(dead int, e *entry.Entry) int {
	if dead++; dead == 1 {
		c.skipStart = append(c.skipStart[:0], e.Key...)
	} else if dead >= longSkip {
		c.skipEnd = append(c.skipEnd[:0], e.Key...)
	}
	return dead
}

func (c *cursor) reportDead(dead int) {
	// No compaction can help an iterator that holds on to an old view.
	if dead >= longSkip && c.version == c.db.view.Load().Version {
		c.db.noteLongSkip(dead, c.skipStart, c.skipEnd)
	}
}
