package kv

import (
	"sync"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/version"
)

// This many keys are looked up together, which keeps a device busy without
// pushing their blocks out of the page cache before they are read.
const keysPerGroup = 256

// GetMany returns the values of the keys at one point in time, with nil for an
// absent key. It is faster than a loop of Gets, because it asks main memory and
// the device for all that it will need before it waits for any of it.
func (db *DB) GetMany(keys [][]byte) ([][]byte, error) { return db.getMany(nil, keys) }

// GetManyFunc is GetMany without allocating, and with one value in memory at a
// time. It calls f for each key in order until f returns false. The value is
// valid until f returns. An error is for the key after the last call.
func (db *DB) GetManyFunc(keys [][]byte, f func(i int, value []byte) bool) error {
	return db.visitMany(nil, keys, true, withoutExpiry(f))
}

func (db *DB) getMany(s *Snapshot, keys [][]byte) ([][]byte, error) {
	return collect(len(keys), func(f func(int, []byte) bool) error { return db.visitMany(s, keys, false, withoutExpiry(f)) })
}

// visitor takes the result for one of many keys: a value and its expiry, or nil and 0.
type visitor func(i int, value []byte, expires int64) bool

func withoutExpiry(f func(int, []byte) bool) visitor {
	return func(i int, value []byte, _ int64) bool { return f(i, value) }
}

func collect(count int, visit func(func(int, []byte) bool) error) ([][]byte, error) {
	values := make([][]byte, count)
	err := visit(func(i int, value []byte) bool {
		values[i] = value
		return true
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

// lookupGroup is lookups that advance in step, so that their waits overlap.
type lookupGroup struct {
	lookups [keysPerGroup]batchedLookup
	value   []byte
}

var lookupGroupPool = sync.Pool{New: func() any { return &lookupGroup{value: []byte{}} }}

// visitMany gives f values to keep or, with reuse, values in one reused buffer.
func (db *DB) visitMany(s *Snapshot, keys [][]byte, reuse bool, f visitor) error {
	v, at, err := db.acquire(s)
	if err != nil {
		return err
	}
	defer v.Release()
	group := lookupGroupPool.Get().(*lookupGroup)
	defer group.release(len(keys))

	for i, key := range keys {
		if i%keysPerGroup == 0 {
			db.beginGroup(group, v, at, keys[i:min(i+keysPerGroup, len(keys))])
		}
		l := &group.lookups[i%keysPerGroup]
		l.counters.lookups.Add(1)
		if l.err != nil {
			return closedOr(l.err)
		}
		l.value = []byte{}
		if reuse {
			l.value = group.value[:0]
		}
		if found, err := l.search(v, key); err != nil {
			return closedOr(err)
		} else if !found {
			l.value, l.Expires = nil, 0
		} else if reuse {
			group.value = l.value
		}
		if !f(i, l.value, l.Expires) {
			break
		}
	}
	return nil
}

func (db *DB) beginGroup(group *lookupGroup, v *version.Version, at entry.ReadPoint, keys [][]byte) {
	lookups, counters := group.lookups[:len(keys)], db.counters.local()
	clear(lookups)
	for i, key := range keys {
		db.begin(&lookups[i].lookup, key, counters)
		lookups[i].ReadPoint = at
	}
	if len(keys) > 1 {
		prefetchMany(v, lookups, keys)
	}
}

// release lets go of the tables and blocks of that many keys, and of a huge value.
func (g *lookupGroup) release(keys int) {
	clear(g.lookups[:min(keys, keysPerGroup)])
	if cap(g.value) > maxPooledBytes {
		g.value = []byte{}
	}
	lookupGroupPool.Put(g)
}
