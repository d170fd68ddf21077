package kv

import (
	"bytes"
	"sync"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/compaction"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/sstable"
)

// cursor is the reusable inside of an Iterator. It turns the merged stream of
// all versions into the live keys that one read point sees.
type cursor struct {
	db       *DB
	counters *counters
	version  *version.Version
	at       entry.ReadPoint
	bounds   entry.Range
	merged   version.Iterator
	own      *ownWrites           // of a transaction, or nil
	ownSeq   uint64               // of the newest of those that the cursor sees
	fragment entry.RangeTombstone // of at.Ranges, around the latest entry
	plain    entry.Range          // what is left of the bounds in that fragment

	current *entry.Entry // kept or, if no older version can follow, the merged iterator's own entry
	kept    entry.Entry  // its key is in keyBuf
	behind  *entry.Entry // going backward, the entry before the current key

	// The dead entries that this move has passed over, and the first and last key of those.
	skipped            int
	skipStart, skipEnd []byte
	firstDead          []byte // the first key of this move that had no value, if anyDead
	anyDead, jumped    bool

	boundsBuf, keyBuf, valueBuf []byte
}

// A buffer that a huge value has grown beyond this is not kept for reuse.
const maxPooledBytes = 1 << 20

// A seek takes about as long as passing over this many entries.
const versionsPerSeek = 32

var cursorPool = sync.Pool{New: func() any { return &cursor{boundsBuf: []byte{}} }}

// newCursor takes over the reference to v. Own is a transaction's writes, or nil.
func newCursor(db *DB, v *version.Version, at entry.ReadPoint, r Range, own *ownWrites) *cursor {
	c := cursorPool.Get().(*cursor)
	c.db, c.version, c.at = db, v, at
	c.boundsBuf = append(append(c.boundsBuf[:0], r.Start...), r.End...)
	c.bounds = entry.Range{Start: c.boundsBuf[:len(r.Start)]}
	if r.End != nil {
		c.bounds.End = c.boundsBuf[len(r.Start):]
	}
	c.own = own
	c.plain = c.bounds
	if at.Ranges != nil {
		c.fragment.End = []byte{} // no key is in it, so judge will find the first
	}
	c.counters = db.counters.local()
	c.counters.iterators.Add(1)
	c.counters.runsScanned.Add(int64(len(v.Runs)))
	db.scheduler.NoteScan()
	if !c.bounds.IsEmpty() {
		if own != nil {
			c.ownSeq = own.LastSeq()
			c.merged.Sources = own.AppendIterators(c.merged.Sources)
		}
		c.merged.Reset(v.Memtables, v.Runs, db.scanOf(Range(c.bounds), &c.counters.blocks, &c.counters.prefixes))
	}
	return c
}

func (db *DB) scanOf(r Range, blocks *sstable.Counters, prefixes *version.PrefixCounters) version.Scan {
	scan := version.Scan{Span: version.SpanOf(r.keys()), Blocks: blocks, Prefixes: prefixes}
	if db.use.prefixes {
		scan.Prefix = r.sharedStart()
	}
	return scan
}

func (c *cursor) close() {
	c.merged.Close()
	c.version.Release()
	c.counters.iterators.Add(-1)
	c.db, c.counters, c.version, c.current, c.kept, c.behind = nil, nil, nil, nil, entry.Entry{}, nil
	c.own, c.at, c.fragment, c.plain = nil, entry.ReadPoint{}, entry.RangeTombstone{}, entry.Range{}
	if cap(c.valueBuf) <= maxPooledBytes {
		cursorPool.Put(c)
	}
}

// judge applies the visibility rule. It looks among the range tombstones only on leaving a fragment.
func (c *cursor) judge(e *entry.Entry) entry.Visibility {
	if c.at.Ranges != nil && !c.fragment.Contains(e.Key) {
		c.fragment = c.at.Ranges.Find(e.Key)
	}
	return c.at.JudgeUnder(c.fragment.Seq, e)
}

// forward finds the first live key from e on. A key's newest version comes
// first. With pastKey, the versions of the current key are passed over.
func (c *cursor) forward(e *entry.Entry, pastKey bool) (found bool) {
	for versions := 0; e != nil && c.bounds.EndsAbove(e.Key); {
		visibility := c.judge(e)
		if pastKey && bytes.Equal(e.Key, c.kept.Key) {
			versions++
		} else if visibility != entry.TooNew {
			found = visibility == entry.Live
			c.current = e
			if isLastOfKey := found && e.Seq == 0 && c.merged.IsInOldest(); !isLastOfKey {
				c.keep(e)
			} else if c.at.Ranges != nil {
				c.plain = c.bounds.Intersect(c.fragment.Range)
			}
			if found {
				break
			}
			c.noteDead(e.Key)
			pastKey, versions = true, 0
		}
		c.skip(e)
		if dead, ok := c.deadSpanAt(e.Key); ok {
			e = nil
			if dead.End != nil {
				e = c.merged.SeekGE(dead.End)
			}
		} else if e.Seq < c.fragment.Seq {
			e = c.merged.NextUnder(c.fragment)
		} else if versions >= versionsPerSeek {
			e, versions = c.merged.SeekGE(append(c.keyBuf, 0)), 0
		} else {
			e = c.merged.Next()
		}
	}
	if c.skipped == 0 {
		return found
	}
	if c.isWorthRemembering() {
		dead := entry.Range{Start: c.firstDead, End: c.bounds.End}
		if found {
			dead.End = c.current.Key
		}
		c.remember(dead)
	}
	c.endMove()
	return found
}

// isSoleVersion is forward's fast path, for most entries of a long scan: those that
// compaction has left as their key's only version. They need no copy, as a table's
// iterator reads each into the place of the one before.
func (c *cursor) isSoleVersion(e *entry.Entry) bool {
	return e == c.current && e.Seq == 0 && e.Kind == entry.Put && e.Expires == 0 && c.plain.EndsAbove(e.Key)
}

// backward finds the first live key from e back. A key's newest version comes
// last, so a key is known only when the one before it turns up.
func (c *cursor) backward(e *entry.Entry) (found bool) {
	for e != nil {
		if len(c.bounds.Start) > 0 && bytes.Compare(e.Key, c.bounds.Start) < 0 {
			e = nil
			break
		}
		if found && !bytes.Equal(e.Key, c.kept.Key) {
			break
		}
		visibility := c.judge(e)
		skipped := found || visibility != entry.Live
		if visibility != entry.TooNew {
			found = visibility == entry.Live
			c.keep(e)
			c.valueBuf = append(c.valueBuf[:0], e.Value...)
		}
		if visibility == entry.Deleted {
			c.noteDead(e.Key)
		}
		if !skipped {
			e = c.merged.Prev()
			continue
		}
		c.skip(e)
		if dead, ok := c.deadSpanAt(e.Key); ok {
			found, e = false, c.merged.SeekLT(dead.Start)
		} else if e.Seq < c.fragment.Seq {
			e = c.merged.PrevUnder(c.fragment)
		} else {
			e = c.merged.Prev()
		}
	}
	c.kept.Value, c.behind = c.valueBuf, e
	found = found && c.merged.Err() == nil
	if c.skipped == 0 {
		return found
	}
	// If firstDead is the key found, it only had an older tombstone.
	if c.isWorthRemembering() && (!found || bytes.Compare(c.kept.Key, c.firstDead) < 0) {
		dead := entry.Range{Start: c.bounds.Start, End: append(c.firstDead, 0)}
		if found {
			dead.Start = append(c.keyBuf, 0)
		}
		c.remember(dead)
	}
	c.endMove()
	return found
}

// keep makes e the current entry, with a key that outlasts the next move.
func (c *cursor) keep(e *entry.Entry) {
	c.keyBuf = append(c.keyBuf[:0], e.Key...)
	c.kept.Key, c.kept.Value, c.kept.Large, c.kept.Expires = c.keyBuf, e.Value, e.Large, e.Expires
	c.current = &c.kept
}

func (c *cursor) skip(e *entry.Entry) {
	c.skipped++
	if c.skipped == 1 {
		c.skipStart = append(c.skipStart[:0], e.Key...)
	} else if c.skipped >= compaction.LongSkip {
		c.skipEnd = append(c.skipEnd[:0], e.Key...)
	}
}

func (c *cursor) noteDead(key []byte) {
	if !c.anyDead {
		c.anyDead = true
		c.firstDead = append(c.firstDead[:0], key...)
	}
}

// deadSpanAt returns a span around key that is known to have no value. It looks after
// a few skips, and again each time that their number has doubled.
func (c *cursor) deadSpanAt(key []byte) (dead entry.Range, ok bool) {
	if c.skipped < 2 || c.skipped&(c.skipped-1) != 0 || !c.anyDead {
		return dead, false
	}
	if c.own != nil {
		dead, ok = c.own.deadSpans.find(key, entry.ReadPoint{Seq: c.ownSeq, Now: c.at.Now}, 0, &version.Memtable{Memtable: c.own.Memtable})
	}
	if !ok {
		dead, ok = c.db.deadSpans.find(key, c.at, c.version.FlushedSeq(), c.version.Memtables...)
		ok = ok && !c.hasOwnWritesIn(dead)
	}
	if ok {
		c.jumped = true
		c.skipStart = append(c.skipStart[:0], dead.Start...)
		c.skipEnd = append(c.skipEnd[:0], key...)
		if dead.End != nil {
			c.skipEnd = append(c.skipEnd[:0], dead.End...)
		}
	}
	return dead, ok
}

func (c *cursor) remember(dead entry.Range) {
	if c.hasOwnWritesIn(dead) {
		c.own.deadSpans.add(dead, entry.ReadPoint{Seq: c.ownSeq, Now: c.at.Now}, c.skipped)
	} else {
		c.db.deadSpans.add(dead, c.at, c.skipped)
	}
}

// hasOwnWritesIn reports whether a transaction may see a range otherwise than other readers do.
func (c *cursor) hasOwnWritesIn(r entry.Range) bool {
	if c.own == nil {
		return false
	}
	own := entry.Merger{Sources: c.own.AppendIterators(nil)}
	e := own.SeekGE(r.Start)
	return e != nil && r.EndsAbove(e.Key) || c.own.Ranges() != nil
}

func (c *cursor) isWorthRemembering() bool {
	return c.anyDead && (c.jumped || c.skipped >= versionsPerSeek) && c.merged.Err() == nil
}

func (c *cursor) endMove() {
	// No compaction can help an iterator that holds on to an old version.
	if (c.jumped || c.skipped >= compaction.LongSkip) && c.version == c.db.versions.Current() {
		c.db.scheduler.Skips.Add(c.skipped, c.skipStart, c.skipEnd)
	}
	c.skipped, c.anyDead, c.jumped = 0, false, false
}
