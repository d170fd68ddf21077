package kv

import (
	"bytes"
	"iter"
	"time"

	"github.com/siftkv/siftkv/entry"
)

// Iterator walks the keys of a range in order, as they were when it was made.
// Each move reports whether it landed on a key; after false, check Err. It is
// not safe for concurrent use, and it keeps files on disk until it is closed,
// which Stats shows as PinnedBytes.
type Iterator struct {
	db     *DB
	cursor *cursor // nil once closed
	state  iteratorState
	err    error
	reads  *scanReads // in a transaction

	// What Key and Value return are copies, so that a caller who writes to
	// them cannot harm the store.
	key, value []byte
	inline     [160]byte // their first memory, which saves two allocations
}

type iteratorState uint8

const (
	unmoved iteratorState = iota
	goingForward
	goingBackward
	pastEnd
	beforeStart
)

// NewIterator returns an iterator over a range at this point in time.
func (db *DB) NewIterator(r Range) *Iterator { return db.newIterator(nil, r, nil) }

func (db *DB) newIterator(s *Snapshot, r Range, own *ownWrites) *Iterator {
	it := &Iterator{db: db}
	it.key, it.value = it.inline[:0:48], it.inline[48:48]
	v, at, err := db.acquire(s)
	if err != nil {
		return &Iterator{db: db, err: err}
	}
	it.cursor = newCursor(db, v, at, r, own)
	return it
}

// First moves to the first key.
func (it *Iterator) First() bool { return it.SeekGE(nil) }

// Last moves to the last key.
func (it *Iterator) Last() bool {
	if !it.usable() {
		return false
	}
	if end := it.cursor.bounds.End; end != nil {
		return it.SeekLT(end)
	}
	it.reads.seekLast()
	return it.backward(it.cursor.merged.Last())
}

// SeekGE moves to the first key at or after key.
func (it *Iterator) SeekGE(key []byte) bool {
	if !it.usable() {
		return false
	}
	if start := it.cursor.bounds.Start; bytes.Compare(key, start) < 0 {
		key = start
	}
	it.reads.seek(key)
	return it.forward(it.cursor.merged.SeekGE(key), false)
}

// SeekLT moves to the last key before key.
func (it *Iterator) SeekLT(key []byte) bool {
	if !it.usable() {
		return false
	}
	if end := it.cursor.bounds.End; end != nil && bytes.Compare(key, end) > 0 {
		key = end
	}
	it.reads.seek(key)
	return it.backward(it.cursor.merged.SeekLT(key))
}

// Next moves to the next key. On a new iterator, or before the start, it is First.
func (it *Iterator) Next() bool {
	if !it.usable() {
		return false
	}
	switch c := it.cursor; it.state {
	case goingForward:
		e := c.merged.Next()
		return it.reads == nil && c.isSoleVersion(e) || it.forward(e, c.current == &c.kept)
	case goingBackward:
		return it.forward(c.merged.SeekGE(c.kept.Key), true)
	case pastEnd:
		return false
	default:
		return it.First()
	}
}

// Prev moves to the key before. On a new iterator, or past the end, it is Last.
func (it *Iterator) Prev() bool {
	if !it.usable() {
		return false
	}
	switch c := it.cursor; it.state {
	case goingBackward:
		return it.backward(c.behind)
	case goingForward:
		c.keep(c.current)
		return it.backward(c.merged.SeekLT(c.kept.Key))
	case beforeStart:
		return false
	default:
		return it.Last()
	}
}

func (it *Iterator) usable() bool {
	if it.err == nil && (it.cursor == nil || it.db.versions.Closing()) {
		it.err = ErrClosed
	}
	return it.err == nil
}

func (it *Iterator) forward(from *entry.Entry, pastKey bool) bool {
	found := it.cursor.forward(from, pastKey)
	if it.reads != nil {
		it.reads.movedForward(it.cursor, found)
	}
	if found {
		it.state = goingForward
		return true
	}
	it.state, it.err = pastEnd, closedOr(it.cursor.merged.Err())
	return false
}

func (it *Iterator) backward(from *entry.Entry) bool {
	found := it.cursor.backward(from)
	if it.reads != nil {
		it.reads.movedBackward(it.cursor, found)
	}
	if found {
		it.state = goingBackward
		return true
	}
	it.state, it.err = beforeStart, closedOr(it.cursor.merged.Err())
	return false
}

func (it *Iterator) onKey() bool {
	return it.err == nil && (it.state == goingForward || it.state == goingBackward)
}

// Key returns the current key, valid until the next move, or nil if there is none.
func (it *Iterator) Key() []byte {
	if !it.onKey() {
		return nil
	}
	it.key = append(it.key[:0], it.cursor.current.Key...)
	return it.key
}

// Value returns the current value, valid until the next move, or nil if there is
// none. A large value is read only now. If that fails, Value returns nil and the
// iteration ends with the error.
func (it *Iterator) Value() []byte {
	if !it.onKey() {
		return nil
	}
	e := it.cursor.current
	if e.Large != nil {
		return it.readLarge(e.Large)
	}
	it.value = append(it.value[:0], e.Value...)
	return it.value
}

func (it *Iterator) readLarge(large entry.LargeValue) []byte {
	value, err := large.AppendTo(it.value[:0])
	it.value, it.err = value, closedOr(err)
	if err != nil {
		return nil
	}
	return value
}

// Expiry returns when the current key expires, or the zero time if it never does or there is none.
func (it *Iterator) Expiry() time.Time {
	if !it.onKey() {
		return time.Time{}
	}
	return timeOf(it.cursor.current.Expires)
}

// All yields each key and value from the first on, and leaves the iterator open.
// They are valid until the next step, so copy them to keep them. Check Err, or
// what Close returns, after the loop.
func (it *Iterator) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for ok := it.First(); ok && it.yieldTo(yield); {
			ok = it.Next()
		}
	}
}

// Backward is All from the last key down.
func (it *Iterator) Backward() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for ok := it.Last(); ok && it.yieldTo(yield); {
			ok = it.Prev()
		}
	}
}

func (it *Iterator) yieldTo(yield func(key, value []byte) bool) bool {
	value := it.Value()
	return it.err == nil && yield(it.Key(), value)
}

// Err returns the error that stopped the iterator, if one did.
func (it *Iterator) Err() error { return it.err }

// Close releases the iterator and returns Err. It may be called again.
func (it *Iterator) Close() error {
	if it.cursor != nil {
		it.reads.close()
		it.cursor.close()
		it.cursor, it.state = nil, unmoved
	}
	return it.err
}
