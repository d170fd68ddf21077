package kv

import (
	"bytes"
	"sync"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/compaction"
	"github.com/siftkv/siftkv/kv/internal/version"
)

// cursor is the reusable inside of an Iterator. It turns the merged stream of
// all versions into the live keys that one read point sees.
type cursor struct {
	db      *DB
	version *version.Version
	at      entry.ReadPoint
	bounds  Range
	merged  version.Iterator

	key, value []byte       // current; they may point into the merged entry
	lastOfKey  bool         // going forward, no older version of key can follow
	behind     *entry.Entry // going backward, the entry before the current key

	skipped            int // the dead entries that this move has passed over
	skipStart, skipEnd []byte

	boundsBuf, keyBuf, valueBuf []byte
}

// A buffer that a huge value has grown beyond this is not kept for reuse.
const maxPooledBytes = 1 << 20

var cursorPool = sync.Pool{New: func() any { return &cursor{boundsBuf: []byte{}} }}

// newCursor takes over the reference to v.
func newCursor(db *DB, v *version.Version, at entry.ReadPoint, r Range) *cursor {
	c := cursorPool.Get().(*cursor)
	c.db, c.version, c.at = db, v, at
	c.boundsBuf = append(append(c.boundsBuf[:0], r.Start...), r.End...)
	c.bounds = Range{Start: c.boundsBuf[:len(r.Start)]}
	if r.End != nil {
		c.bounds.End = c.boundsBuf[len(r.Start):]
	}
	counters := db.counters.local()
	counters.iterators.Add(1)
	scan := version.Scan{Span: c.bounds.span(), Blocks: &counters.blocks, Prefixes: &counters.prefixes}
	if db.useFilters {
		scan.Prefix = c.bounds.sharedStart()
	}
	if !r.isEmpty() {
		c.merged.Reset(v.Memtables, v.Runs, scan)
	}
	return c
}

func (c *cursor) close() {
	c.merged.Close()
	c.version.Release()
	c.db.counters.local().iterators.Add(-1)
	c.db, c.version, c.key, c.value, c.behind = nil, nil, nil, nil, nil
	if cap(c.valueBuf) <= maxPooledBytes {
		cursorPool.Put(c)
	}
}

// forward finds the first live key from e on. A key's newest version comes
// first. With pastKey, the versions of c.key are passed over.
func (c *cursor) forward(e *entry.Entry, pastKey bool) (found bool) {
	for ; e != nil && (c.bounds.End == nil || bytes.Compare(e.Key, c.bounds.End) < 0); e = c.merged.Next() {
		visibility := c.at.Judge(e)
		if visibility != entry.TooNew && (!pastKey || !bytes.Equal(e.Key, c.key)) {
			found = visibility == entry.Live
			c.key, c.value = e.Key, e.Value
			c.lastOfKey = found && e.Seq == 0
			if !c.lastOfKey {
				c.keepKey()
			}
			if found {
				break
			}
			pastKey = true
		}
		c.skip(e)
	}
	c.reportSkips()
	return found
}

// takeSoleVersion is forward's fast path, for most entries of a long scan: those
// that compaction has left as their key's only version.
func (c *cursor) takeSoleVersion(e *entry.Entry) bool {
	if e == nil || e.Seq != 0 || e.Kind != entry.Put || !c.lastOfKey || c.bounds.End != nil && string(e.Key) >= string(c.bounds.End) {
		return false
	}
	c.key, c.value = e.Key, e.Value
	return true
}

// backward finds the first live key from e back. A key's newest version comes
// last, so a key is known only when the one before it turns up.
func (c *cursor) backward(e *entry.Entry) (found bool) {
	for ; e != nil; e = c.merged.Prev() {
		if len(c.bounds.Start) > 0 && bytes.Compare(e.Key, c.bounds.Start) < 0 {
			e = nil
			break
		}
		if found && !bytes.Equal(e.Key, c.key) {
			break
		}
		visibility := c.at.Judge(e)
		if found || visibility != entry.Live {
			c.skip(e)
		}
		if visibility != entry.TooNew {
			found = visibility == entry.Live
			c.key = e.Key
			c.keepKey()
			c.valueBuf = append(c.valueBuf[:0], e.Value...)
		}
	}
	c.value, c.behind = c.valueBuf, e
	c.reportSkips()
	return found && c.merged.Err() == nil
}

// keepKey makes the current key outlast the next move, and returns it.
func (c *cursor) keepKey() []byte {
	c.keyBuf = append(c.keyBuf[:0], c.key...)
	c.key = c.keyBuf
	return c.key
}

func (c *cursor) skip(e *entry.Entry) {
	c.skipped++
	if c.skipped == 1 {
		c.skipStart = append(c.skipStart[:0], e.Key...)
	} else if c.skipped >= compaction.LongSkip {
		c.skipEnd = append(c.skipEnd[:0], e.Key...)
	}
}

func (c *cursor) reportSkips() {
	// No compaction can help an iterator that holds on to an old version.
	if c.skipped >= compaction.LongSkip && c.version == c.db.versions.Current() {
		c.db.scheduler.Skips.Add(c.skipped, c.skipStart, c.skipEnd)
	}
	c.skipped = 0
}
