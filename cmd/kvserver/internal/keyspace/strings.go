package keyspace

import (
	"bytes"
	"cmp"
	"time"
)

// Get appends a string's value to dst. For a filter it returns ErrWrongType.
func (t *Tx) Get(dst, key []byte) ([]byte, Entry, error) {
	if f := t.filters.live(key, t.now); f.Exists() {
		return dst, f.Entry, ErrWrongType
	}
	if isReserved(key) {
		return dst, Entry{}, nil
	}
	t.hasRead = true
	if found := &t.found; found.key != nil && bytes.Equal(found.key, key) {
		if found.value == nil {
			return dst, Entry{}, nil
		}
		return append(dst, found.value...), Entry{String, found.expires}, nil
	}
	if r := t.rows().get(key, t.rows().hash(key), t.now); r != nil {
		return append(dst, r.value()...), Entry{String, r.expires()}, nil
	}
	return t.getStored(dst, key)
}

// getStored is Get for a key that the row cache does not have.
func (t *Tx) getStored(dst, key []byte) ([]byte, Entry, error) {
	value, expires, err := t.view.AppendValueAndExpiry(dst, key)
	e, err := stringEntry(expires, err)
	if e.Exists() {
		t.remember(key, value[len(dst):], e.Expires)
	}
	return value, e, err
}

// noRows stands in for the row cache in a detached Tx, which does not hold the keyspace lock.
var noRows = newRowCache(0)

func (t *Tx) rows() *rowCache {
	if t.detached != nil {
		return noRows
	}
	return t.s.rows
}

// remember leaves out kvserver's own records, which are written without the keyspace lock.
func (t *Tx) remember(key, value []byte, expires Time) {
	if !isReserved(key) {
		t.rows().add(key, value, expires)
	}
}

// GetMany calls f for each key in order, until f returns false. The value is valid
// only during the call. It is nil unless the key holds a string, and wrongType is
// true if the key holds a filter.
func (t *Tx) GetMany(keys [][]byte, f func(value []byte, wrongType bool) bool) error {
	const typicalValueBytes = 100
	return t.visitStrings(keys, typicalValueBytes, func(_ int, s found) bool {
		isFilter := t.filters.live(s.key, t.now).Exists()
		if isFilter || isReserved(s.key) {
			s.value = nil
		}
		return f(s.value, isFilter)
	})
}

// found is the result of a lookup that has been made ahead of its Get.
type found struct {
	key, value []byte // the value is nil if the key has none
	expires    Time
	row        row // nil unless it came from the row cache
}

func (s *found) rowOf(key []byte) row {
	if bytes.Equal(s.key, key) {
		return s.row
	}
	return nil
}

// ForEachCounter looks keys up together, and calls f for each in order until f returns false.
// A Get of that key in f then needs no lookup. It may stop early, as after a failed read,
// whose error a Get of the next key will give.
func (t *Tx) ForEachCounter(keys [][]byte, f func(i int) bool) {
	const typicalDigits = 4
	view := t.view
	_ = t.visitStrings(keys, typicalDigits, func(i int, s found) bool {
		t.found = s
		more := f(i)
		t.found = found{}
		return more && t.view == view
	})
}

// A Tx keeps the scratch space for this many keys.
const maxReusedKeys = 256

// visitStrings calls f for each key until f returns false. It asks the store, in one call,
// only for the keys that the row cache lacks. It prefetches valueBytes of the others' values.
func (t *Tx) visitStrings(keys [][]byte, valueBytes int, f func(i int, s found) bool) error {
	if len(keys) == 0 {
		return nil
	}
	rows := t.rows()
	hashes := t.hashes[:0]
	for _, key := range keys {
		hashes = append(hashes, rows.hash(key))
	}
	missing := append(rows.prefetch(t.missing[:0], hashes, rowHeaderBytes+min(len(keys[0]), 128)+valueBytes), len(keys))
	if len(keys) <= maxReusedKeys {
		t.hashes, t.missing = hashes, missing
	}
	var cachedErr error
	visitCached := func(first, end int) bool {
		for i := first; i < end; i++ {
			s := found{key: keys[i], row: rows.get(keys[i], hashes[i], t.now)}
			if s.row != nil {
				s.value, s.expires = s.row.value(), s.row.expires()
			} else { // it has expired, or f has removed it
				s.value, s.expires, cachedErr = t.storedOrNil(keys[i])
			}
			if cachedErr != nil || !f(i, s) {
				return false
			}
		}
		return true
	}
	if !visitCached(0, missing[0]) || len(missing) == 1 {
		return cachedErr
	}
	missingKeys := make([][]byte, len(missing)-1)
	for j := range missingKeys {
		missingKeys[j] = keys[missing[j]]
	}
	err := t.view.GetManyWithExpiry(missingKeys, func(j int, value []byte, storeExpiry time.Time) bool {
		i, expires := missing[j], fromStoreTime(storeExpiry)
		if value != nil {
			t.remember(keys[i], value, expires)
		}
		return f(i, found{key: keys[i], value: value, expires: expires}) && visitCached(i+1, missing[j+1])
	})
	return cmp.Or(err, cachedErr)
}

func (t *Tx) storedOrNil(key []byte) ([]byte, Time, error) {
	value, e, err := t.getStored([]byte{}, key)
	if !e.Exists() {
		return nil, Never, err
	}
	return value, e.Expires, nil
}
