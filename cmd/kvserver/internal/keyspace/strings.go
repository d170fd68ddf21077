package keyspace

import (
	"errors"
	"fmt"

	"github.com/siftkv/siftkv/kv"
)

// CheckKey returns an error if a key cannot hold a string.
func CheckKey(key []byte) error {
	if len(key) > kv.MaxKeySize {
		return fmt.Errorf("a key may take %d bytes", kv.MaxKeySize)
	}
	if isReserved(key) {
		return ErrReserved
	}
	return nil
}

// Kind returns what a key holds.
func (t *Tx) Kind(key []byte) (Kind, error) {
	if f := t.filters[string(key)]; f != nil {
		return f.meta.Kind, nil
	}
	if isReserved(key) {
		return None, nil
	}
	var err error
	value, written := t.pending.find(key)
	found := value != nil
	if !written {
		found, err = t.storeHas(key)
	}
	if !found {
		return None, err
	}
	return String, nil
}

// Get appends a string's value to dst. For a filter it returns ErrWrongType.
func (t *Tx) Get(dst, key []byte) (value []byte, found bool, err error) {
	if t.filters[string(key)] != nil {
		return dst, false, ErrWrongType
	}
	if isReserved(key) {
		return dst, false, nil
	}
	value, err = t.getRecord(dst, key)
	if errors.Is(err, kv.ErrNotFound) {
		return dst, false, nil
	}
	return value, err == nil, err
}

// getRecord is kv.DB.AppendValue, but it also sees the pending writes.
func (t *Tx) getRecord(dst, key []byte) ([]byte, error) {
	value, written := t.pending.find(key)
	switch {
	case !written:
		return t.storeGet(dst, key)
	case value == nil:
		return dst, kv.ErrNotFound
	}
	return append(dst, value...), nil
}

// GetMany calls f for each key in order, until f returns false. The value is valid
// only during the call. It is nil unless the key holds a string, and wrongType is
// true if the key holds a filter.
func (t *Tx) GetMany(keys [][]byte, f func(value []byte, wrongType bool) bool) error {
	return t.storeGetMany(keys, func(i int, value []byte) bool {
		isFilter := t.filters[string(keys[i])] != nil
		if isFilter || isReserved(keys[i]) {
			value = nil
		} else if written, ok := t.pending.find(keys[i]); ok {
			value = written
		}
		return f(value, isFilter)
	})
}

// Set makes a key a string, whatever it held. The key must pass CheckKey.
func (t *Tx) Set(key, value []byte) {
	if f := t.filters[string(key)]; f != nil {
		t.drop(f)
	}
	t.pending.put(key, value)
}

// Delete removes a key for which Kind has reported a value.
func (t *Tx) Delete(key []byte) {
	if f := t.filters[string(key)]; f != nil {
		t.drop(f)
	}
	// Another program may have stored a string under a filter's name.
	t.pending.delete(key)
}
