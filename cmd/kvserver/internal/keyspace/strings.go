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
	if value, expires, ok := t.rows().get(key, t.now); ok {
		return append(dst, value...), Entry{String, expires}, nil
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
	return t.visitStrings(keys, func(i int, value []byte, _ Time) bool {
		isFilter := t.filters.live(keys[i], t.now).Exists()
		if isFilter || isReserved(keys[i]) {
			value = nil
		}
		return f(value, isFilter)
	})
}

// found is the result of a lookup that has been made ahead of its Get.
type found struct {
	key, value []byte
	expires    Time
}

// ForEachKey looks keys up together, and calls f for each in order until f returns false.
// A Get of that key in f then needs no lookup. It may stop early, as after a failed read,
// whose error a Get of the next key will give.
func (t *Tx) ForEachKey(keys [][]byte, f func(i int) bool) {
	view := t.view
	_ = t.visitStrings(keys, func(i int, value []byte, expires Time) bool {
		t.found = found{keys[i], value, expires}
		more := f(i)
		t.found = found{}
		return more && t.view == view
	})
}

// visitStrings calls f with each key's value, or nil, until f returns false. It asks the
// store, in one call, only for the keys that the row cache lacks.
func (t *Tx) visitStrings(keys [][]byte, f func(i int, value []byte, expires Time) bool) error {
	rows := t.rows()
	missing := append(rows.prefetch(make([]int, 0, 64), keys), len(keys))
	var cachedErr error
	visitCached := func(first, end int) bool {
		for i := first; i < end; i++ {
			value, expires, ok := rows.get(keys[i], t.now)
			if !ok { // it has expired, or f has removed it
				value, expires, cachedErr = t.storedOrNil(keys[i])
			}
			if cachedErr != nil || !f(i, value, expires) {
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
		return f(i, value, expires) && visitCached(i+1, missing[j+1])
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
