package keyspace

import (
	"errors"
	"fmt"
	"time"

	"github.com/siftkv/siftkv/kv"
)

// Time is an instant, in milliseconds since 1970.
type Time int64

// Never is the expiry of a key that does not expire.
const Never Time = 0

func clock() Time { return Time(time.Now().UnixMilli()) }

func fromStoreTime(t time.Time) Time {
	if t.IsZero() {
		return Never
	}
	return Time(t.UnixMilli())
}

func (t Time) storeTime() time.Time {
	if t == Never {
		return time.Time{}
	}
	return time.UnixMilli(int64(t))
}

// Passed reports whether a key with this expiry is gone at now.
func (t Time) Passed(now Time) bool { return t != Never && t <= now }

// Entry describes what a key holds. The zero value is a missing key.
type Entry struct {
	Kind    Kind
	Expires Time
}

// Exists reports whether the key holds anything.
func (e Entry) Exists() bool { return e.Kind != None }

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

// Lookup returns what a key holds, without reading its value.
func (t *Tx) Lookup(key []byte) (Entry, error) {
	return t.filters.lookup(t.view, key, t.now)
}

func (m filterMap) lookup(v view, key []byte, now Time) (Entry, error) {
	if f := m.live(key, now); f.Exists() || isReserved(key) {
		return f.Entry, nil
	}
	return stringEntry(v.Expiry(key))
}

// stringEntry converts the result of a lookup in the store.
func stringEntry(expires time.Time, err error) (Entry, error) {
	switch {
	case err == nil:
		return Entry{String, fromStoreTime(expires)}, nil
	case errors.Is(err, kv.ErrNotFound):
		return Entry{}, nil
	}
	return Entry{}, err
}

// Set makes a key a string, whatever it held. The key must pass CheckKey, and the
// expiry must not have passed.
func (t *Tx) Set(key, value []byte, expires Time) {
	t.dropFilter(key)
	t.put(key, value, expires)
	touch(t, key)
}

// Delete removes a key that exists.
func (t *Tx) Delete(key []byte) {
	t.dropFilter(key)
	// Another program may have stored a string under a filter's name.
	t.delete(key)
	touch(t, key)
}

// DeleteAll removes every key. It leaves the layout's version, because a snapshot may
// still be writing parts, and Open refuses records that have no version.
func (t *Tx) DeleteAll() {
	t.unregisterAll()
	t.rows().clear()
	t.deleteRange(kv.Range{End: []byte(versionKey)})
	t.deleteRange(kv.Range{Start: []byte(versionKey + "\x00")})
	t.touchAll()
}

// SetExpiry changes the expiry of a key that exists. One that has passed deletes it.
func (t *Tx) SetExpiry(key []byte, expires Time) error {
	switch f := t.filters.live(key, t.now); {
	case expires.Passed(t.now):
		t.Delete(key)
	case f.Exists():
		f.meta.Expires = expires
		t.register(f.Filter)
		t.putMeta(f.Filter)
	default:
		value, _, err := t.Get(nil, key)
		if err != nil {
			return err
		}
		t.Set(key, value, expires)
	}
	return nil
}

// Rename moves what a key holds, with its expiry, to another key, whatever that
// held. The first must exist, and the second must pass CheckKey.
func (t *Tx) Rename(from, to []byte) error {
	if f := t.filters.live(from, t.now); f.Exists() {
		if err := CheckFilterKey(to); err != nil {
			return err
		}
		t.Delete(to)
		t.renameFilter(f.Filter, string(to))
	} else {
		value, e, err := t.Get(nil, from)
		if err != nil {
			return err
		}
		t.Set(to, value, e.Expires)
	}
	t.Delete(from)
	return nil
}

// Size returns about how many bytes a key takes: a filter in memory, or a string in
// a memtable. It is 0 for a missing key.
func (t *Tx) Size(key []byte) (int64, error) {
	if f := t.filters.live(key, t.now); f.Exists() {
		return f.chargedBytes, nil
	}
	value, e, err := t.Get(nil, key)
	if !e.Exists() {
		return 0, err
	}
	return int64(len(key) + len(value) + writeOverheadBytes), nil
}
