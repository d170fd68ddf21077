package kv

import (
	"math"
	"time"

	"github.com/siftkv/siftkv/entry"
)

// PutUntil is Put for a key that expires (a TTL). From that time on, by the wall clock and
// to the millisecond, the key is absent for every read, and its space comes back with no
// further call. The zero time means never. A later Put clears the expiry, and Update keeps it.
func (db *DB) PutUntil(key, value []byte, expires time.Time) error {
	return db.writeOne(putUntil(key, value, expires), nil)
}

// Expiry returns when a key expires, the zero time if it never does, or ErrNotFound.
func (db *DB) Expiry(key []byte) (time.Time, error) { return expiry(db, key) }

// AppendValueAndExpiry is AppendValue and Expiry in one lookup.
func (db *DB) AppendValueAndExpiry(dst, key []byte) ([]byte, time.Time, error) {
	return valueAndExpiry(db, dst, key, false)
}

// GetManyWithExpiry is GetManyFunc that also gives each value's expiry.
func (db *DB) GetManyWithExpiry(keys [][]byte, f func(i int, value []byte, expires time.Time) bool) error {
	return db.visitMany(nil, keys, true, withExpiry(f))
}

func withExpiry(f func(int, []byte, time.Time) bool) visitor {
	return func(i int, value []byte, expires int64) bool { return f(i, value, timeOf(expires)) }
}

// getter is a DB, a Snapshot or a Tx.
type getter interface {
	// find returns what get does, and the key's expiry.
	find(dst, key []byte, keyOnly bool) (value []byte, expires int64, err error)
}

func (db *DB) find(dst, key []byte, keyOnly bool) ([]byte, int64, error) {
	l := lookup{KeyOnly: keyOnly}
	value, err := db.get(dst, key, &l)
	return value, l.Expires, err
}

func expiry(g getter, key []byte) (time.Time, error) {
	_, expires, err := valueAndExpiry(g, nil, key, true)
	return expires, err
}

func valueAndExpiry(g getter, dst, key []byte, keyOnly bool) ([]byte, time.Time, error) {
	value, expires, err := g.find(dst, key, keyOnly)
	if err != nil {
		return dst, time.Time{}, err
	}
	return value, timeOf(expires), nil
}

func putUntil(key, value []byte, expires time.Time) *entry.Entry {
	return &entry.Entry{Kind: entry.Put, Key: key, Value: value, Expires: millisOf(expires)}
}

// millisOf keeps a time in the distant past or future there, though it cannot keep it exactly.
func millisOf(t time.Time) int64 {
	switch seconds := t.Unix(); {
	case t.IsZero():
		return 0
	case seconds > math.MaxInt64/1000 || seconds > 0 && t.UnixMilli() < 0:
		return math.MaxInt64
	case seconds < 0:
		return 1
	}
	return max(1, t.UnixMilli())
}

func timeOf(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}
