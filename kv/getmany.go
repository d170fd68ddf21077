package kv

import (
	"errors"
	"slices"
	"sync"

	"github.com/siftkv/siftkv/internal/filepool"
)

// So many keys are looked up together, which keeps a device busy without
// pushing their blocks out of the page cache before they are read.
const keysTogether = 256

// GetMany returns the values of the keys at one point in time, with nil for an
// absent key. It beats a loop of Gets: it asks for all that it will need before
// it waits for any, be that from main memory or from the device.
func (db *DB) GetMany(keys [][]byte) ([][]byte, error) { return db.getMany(nil, keys) }

// GetManyFunc is GetMany without allocating, and with one value in memory at a
// time. It calls f for each key in order until f returns false. The value is
// valid until f returns. An error is for the key after the last call.
func (db *DB) GetManyFunc(keys [][]byte, f func(i int, value []byte) bool) error {
	return db.readMany(nil, keys, true, f)
}

func (db *DB) getMany(s *Snapshot, keys [][]byte) ([][]byte, error) {
	values := make([][]byte, len(keys))
	err := db.readMany(s, keys, false, func(i int, value []byte) bool {
		values[i] = value
		return true
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

// lookups is searches that advance in step, so that their waits overlap.
type lookups struct {
	each  [keysTogether]expectedLookup
	value []byte
}

var lookupsPool = sync.Pool{New: func() any { return &lookups{value: []byte{}} }}

// readMany gives f either loans of one buffer, or values to keep.
func (db *DB) readMany(s *Snapshot, keys [][]byte, lend bool, f func(int, []byte) bool) error {
	v, seq, err := db.pinAt(s)
	if err != nil {
		return err
	}
	defer v.Unref()
	ls := lookupsPool.Get().(*lookups)
	defer ls.release(len(keys))

	index := 0
	for keys := range slices.Chunk(keys, keysTogether) {
		each, counters := ls.each[:len(keys)], db.counters.local()
		for i, key := range keys {
			each[i] = expectedLookup{}
			db.prepare(&each[i].lookup, key, counters)
			each[i].Seq = seq
		}
		if len(keys) > 1 {
			prefetchMany(v, each, keys)
		}
		for i, key := range keys {
			if counters.lookups.Add(1); each[i].err != nil {
				return closedOr(each[i].err)
			}
			dst := []byte{}
			if lend {
				dst = ls.value[:0]
			}
			value, err := each[i].search(v, dst, key)
			switch {
			case err == ErrNotFound: //nolint:errorlint // never wrapped
				value = nil
			case err != nil:
				return closedOr(err)
			case lend:
				ls.value = value
			}
			if !f(index, value) {
				return nil
			}
			index++
		}
	}
	return nil
}

// release lets go of the tables and blocks of that many keys, and of a huge value.
func (ls *lookups) release(keys int) {
	clear(ls.each[:min(keys, keysTogether)])
	if cap(ls.value) > maxPooledBytes {
		ls.value = []byte{}
	}
	lookupsPool.Put(ls)
}

// closedOr explains an error from a pinned view, whose files only Close retires.
func closedOr(err error) error {
	if errors.Is(err, filepool.ErrRetired) {
		return ErrClosed
	}
	return err
}
