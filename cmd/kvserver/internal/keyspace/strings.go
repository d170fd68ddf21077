package keyspace

import (
	"errors"
	"fmt"

	"github.com/siftkv/siftkv/kv"
)

// CheckKey returns why a key cannot be set, if it cannot.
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
	if f := t.s.filters[string(key)]; f != nil {
		return f.head.Kind, nil
	}
	if isReserved(key) {
		return None, nil
	}
	var err error
	value, ok := t.s.pending.find(key)
	found := value != nil
	if !ok {
		found, err = t.s.db.Has(key)
	}
	if !found {
		return None, err
	}
	return String, nil
}

// Get appends a string's value to dst. A filter gives ErrWrongType.
func (t *Tx) Get(dst, key []byte) (value []byte, found bool, err error) {
	if t.s.filters[string(key)] != nil {
		return dst, false, ErrWrongType
	}
	if isReserved(key) {
		return dst, false, nil
	}
	return t.s.get(dst, key)
}

func (s *Space) get(dst, key []byte) (value []byte, found bool, err error) {
	if value, ok := s.pending.find(key); ok {
		return append(dst, value...), value != nil, nil
	}
	if dst, err = s.db.AppendValue(dst, key); errors.Is(err, kv.ErrNotFound) {
		return dst, false, nil
	}
	return dst, err == nil, err
}

// GetMany calls f for each key in order, until it returns false, with a loan of
// the string's value. That is nil for any other key, and wrongType tells a filter
// from nothing.
func (t *Tx) GetMany(keys [][]byte, f func(value []byte, wrongType bool) bool) error {
	return t.s.db.GetManyFunc(keys, func(i int, value []byte) bool {
		isFilter := t.s.filters[string(keys[i])] != nil
		if isFilter || isReserved(keys[i]) {
			value = nil
		} else if written, ok := t.s.pending.find(keys[i]); ok {
			value = written
		}
		return f(value, isFilter)
	})
}

// Set makes a key a string, whatever it held. The key must pass CheckKey.
func (t *Tx) Set(key, value []byte) {
	if f := t.s.filters[string(key)]; f != nil {
		t.s.drop(f)
	}
	t.s.pending.put(key, value)
}

// Delete removes a key for which Kind has reported a value.
func (t *Tx) Delete(key []byte) {
	if f := t.s.filters[string(key)]; f != nil {
		t.s.drop(f)
	}
	// Even for a filter: another program may have put a string behind it.
	t.s.pending.delete(key)
}
