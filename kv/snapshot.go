package kv

import (
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/sstable"
)

// Snapshot reads the store as it was at one moment. It is safe for concurrent
// use. Until it is closed, compactions keep the values that it sees.
type Snapshot struct {
	db     *DB
	at     entry.ReadPoint
	closed atomic.Bool
}

// NewSnapshot returns a snapshot of the present.
func (db *DB) NewSnapshot() *Snapshot { return &Snapshot{db: db, at: db.versions.OpenSnapshot()} }

// Get is DB.Get at the snapshot.
func (s *Snapshot) Get(key []byte) ([]byte, error) { return valueOrNil(s.AppendValue([]byte{}, key)) }

// AppendValue is DB.AppendValue at the snapshot.
func (s *Snapshot) AppendValue(dst, key []byte) ([]byte, error) {
	return s.db.get(dst, key, &lookup{snapshot: s})
}

// Has is DB.Has at the snapshot.
func (s *Snapshot) Has(key []byte) (bool, error) {
	return isFound(s.db.get(nil, key, &lookup{snapshot: s, Query: sstable.Query{KeyOnly: true}}))
}

// GetMany is DB.GetMany at the snapshot.
func (s *Snapshot) GetMany(keys [][]byte) ([][]byte, error) { return s.db.getMany(s, keys) }

// GetManyFunc is DB.GetManyFunc at the snapshot.
func (s *Snapshot) GetManyFunc(keys [][]byte, f func(i int, value []byte) bool) error {
	return s.db.visitMany(s, keys, true, f)
}

// NewIterator is DB.NewIterator at the snapshot. The iterator may outlive it.
func (s *Snapshot) NewIterator(r Range) *Iterator { return s.db.newIterator(s, r) }

// Close releases the snapshot. A second Close gives ErrClosed.
func (s *Snapshot) Close() error {
	if s.closed.Swap(true) {
		return ErrClosed
	}
	s.db.versions.Snapshots.Remove(s.at)
	return nil
}

// isClosed must be asked after the version is loaded: if the snapshot was still
// open then, that version has all that it sees.
func (s *Snapshot) isClosed() bool { return s != nil && s.closed.Load() }

// readPoint returns a snapshot's or, for nil, that of the present. It too must be
// asked after the version is loaded.
func (db *DB) readPoint(s *Snapshot) entry.ReadPoint {
	if s != nil {
		return s.at
	}
	return entry.ReadPoint{Seq: db.versions.LastSeq.Load()}
}

// acquire returns the current version, which the caller releases, and the point to read it at.
func (db *DB) acquire(s *Snapshot) (v *version.Version, at entry.ReadPoint, err error) {
	v, err = db.versions.Acquire()
	if err != nil {
		return nil, at, err
	}
	if s.isClosed() {
		v.Release()
		return nil, at, ErrClosed
	}
	return v, db.readPoint(s), nil
}
