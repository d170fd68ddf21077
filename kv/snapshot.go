package kv

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
)

// Snapshot reads the store as it was at one moment. It is safe for concurrent
// use. Until it is closed, compactions keep the versions that it sees.
type Snapshot struct {
	db     *DB
	seq    uint64
	closed atomic.Bool
}

// NewSnapshot returns a snapshot of the present.
func (db *DB) NewSnapshot() *Snapshot {
	db.mu.Lock()
	defer db.mu.Unlock()
	s := &Snapshot{db: db, seq: db.seq.Load()}
	db.snapshots[s.seq]++
	return s
}

// Get is DB.Get at the snapshot.
func (s *Snapshot) Get(key []byte) ([]byte, error) { return s.db.get(s, key) }

// AppendValue is DB.AppendValue at the snapshot.
func (s *Snapshot) AppendValue(dst, key []byte) ([]byte, error) {
	return s.db.read(dst, key, &lookup{snapshot: s})
}

// Has is DB.Has at the snapshot.
func (s *Snapshot) Has(key []byte) (bool, error) { return s.db.has(s, key) }

// GetMany is DB.GetMany at the snapshot.
func (s *Snapshot) GetMany(keys [][]byte) ([][]byte, error) { return s.db.getMany(s, keys) }

// GetManyFunc is DB.GetManyFunc at the snapshot.
func (s *Snapshot) GetManyFunc(keys [][]byte, f func(i int, value []byte) bool) error {
	return s.db.readMany(s, keys, true, f)
}

// NewIterator is DB.NewIterator at the snapshot. The iterator may outlive it.
func (s *Snapshot) NewIterator(r Range) *Iterator { return s.db.newIterator(s, r) }

// Close releases the snapshot. A second Close gives ErrClosed.
func (s *Snapshot) Close() error {
	if s.closed.Swap(true) {
		return ErrClosed
	}
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	if s.db.snapshots[s.seq]--; s.db.snapshots[s.seq] == 0 {
		delete(s.db.snapshots, s.seq)
	}
	return nil
}

// isClosed must be asked after the view is loaded: if the snapshot was still
// open then, the view has all that it sees.
func (s *Snapshot) isClosed() bool { return s != nil && s.closed.Load() }

func (db *DB) visibleSeq(s *Snapshot) uint64 {
	if s != nil {
		return s.seq
	}
	return db.seq.Load()
}

// pinAt pins the view, and returns the sequence number to read it at.
func (db *DB) pinAt(s *Snapshot) (*view, uint64, error) {
	v, err := db.pin()
	if err != nil {
		return nil, 0, err
	}
	if s.isClosed() {
		v.Unref()
		return nil, 0, ErrClosed
	}
	return v, db.visibleSeq(s), nil
}

func (db *DB) snapshotSeqs() []uint64 {
	db.mu.Lock()
	defer db.mu.Unlock()
	return slices.Sorted(maps.Keys(db.snapshots))
}

func (db *DB) oldestSnapshot() uint64 {
	return append(db.snapshotSeqs(), entry.Latest)[0]
}
