package kv

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/version"
)

// Snapshot reads the store as it was at one moment, and a key that was live then stays live
// for it. It is safe for concurrent use. Until it is closed, compactions keep the values that it sees.
type Snapshot struct {
	db         *DB
	registered *version.Snapshot
	at         entry.ReadPoint // as registered, but for a transaction's own range tombstones
	closed     atomic.Bool
}

// NewSnapshot returns a snapshot of the present.
func (db *DB) NewSnapshot() *Snapshot {
	s := &Snapshot{}
	s.open(db)
	return s
}

func (s *Snapshot) open(db *DB) {
	s.db, s.registered = db, db.versions.OpenSnapshot()
	s.at = s.registered.ReadPoint
}

// Get is DB.Get at the snapshot.
func (s *Snapshot) Get(key []byte) ([]byte, error) { return valueOrNil(s.AppendValue([]byte{}, key)) }

// AppendValue is DB.AppendValue at the snapshot.
func (s *Snapshot) AppendValue(dst, key []byte) ([]byte, error) {
	return s.db.get(dst, key, &lookup{snapshot: s})
}

// Has is DB.Has at the snapshot.
func (s *Snapshot) Has(key []byte) (bool, error) {
	return isFound(s.db.get(nil, key, &lookup{snapshot: s, KeyOnly: true}))
}

// Expiry is DB.Expiry at the snapshot.
func (s *Snapshot) Expiry(key []byte) (time.Time, error) { return expiry(s, key) }

// AppendValueAndExpiry is DB.AppendValueAndExpiry at the snapshot.
func (s *Snapshot) AppendValueAndExpiry(dst, key []byte) ([]byte, time.Time, error) {
	return valueAndExpiry(s, dst, key, false)
}

func (s *Snapshot) find(dst, key []byte, keyOnly bool) ([]byte, int64, error) {
	l := lookup{snapshot: s, KeyOnly: keyOnly}
	value, err := s.db.get(dst, key, &l)
	return value, l.Expires, err
}

// GetMany is DB.GetMany at the snapshot.
func (s *Snapshot) GetMany(keys [][]byte) ([][]byte, error) { return s.db.getMany(s, keys) }

// GetManyFunc is DB.GetManyFunc at the snapshot.
func (s *Snapshot) GetManyFunc(keys [][]byte, f func(i int, value []byte) bool) error {
	return s.db.visitMany(s, keys, true, withoutExpiry(f))
}

// GetManyWithExpiry is DB.GetManyWithExpiry at the snapshot.
func (s *Snapshot) GetManyWithExpiry(keys [][]byte, f func(i int, value []byte, expires time.Time) bool) error {
	return s.db.visitMany(s, keys, true, withExpiry(f))
}

// NewIterator is DB.NewIterator at the snapshot. The iterator may outlive it.
func (s *Snapshot) NewIterator(r Range) *Iterator { return s.db.newIterator(s, r, nil) }

// Close releases the snapshot. A second Close gives ErrClosed.
func (s *Snapshot) Close() error {
	if !s.release() {
		return ErrClosed
	}
	return nil
}

// release reports whether the snapshot was open.
func (s *Snapshot) release() bool {
	if s.closed.Swap(true) {
		return false
	}
	s.db.versions.CloseSnapshot(s.registered)
	return true
}

// isClosed must be asked after the version is loaded: if the snapshot was still
// open then, that version has all that it sees.
func (s *Snapshot) isClosed() bool { return s.closed.Load() }

// view returns the version to read, or nil after Close, and the point to read it at: a
// snapshot's or, for nil, that of the present.
func (db *DB) view(s *Snapshot) (*version.Version, entry.ReadPoint) {
	if s == nil {
		return db.versions.Present()
	}
	v := db.versions.Current()
	if v == nil || s.isClosed() {
		return nil, s.at
	}
	return cmp.Or(s.registered.Pinned, v), s.at
}

// acquire is view for a longer read, after which the caller releases the version.
func (db *DB) acquire(s *Snapshot) (*version.Version, entry.ReadPoint, error) {
	for {
		v, at := db.view(s)
		if v == nil {
			return nil, at, ErrClosed
		}
		if v.TryAcquire() {
			if s == nil {
				at.Now = entry.Now()
			}
			return v, at, nil
		}
	}
}
