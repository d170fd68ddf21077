package kv

import (
	"slices"
	"time"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/commit"
	"github.com/siftkv/siftkv/memtable"
)

// Tx is a serializable transaction. It reads the store as it was at Begin, with its own
// writes on top, and takes no locks (but see Transact). Commit then checks that nothing it
// read has been written since, by anyone. A value that it read and that has since expired is
// a conflict only if a transaction that began after that has committed. It is not safe for concurrent use.
type Tx struct {
	snapshot Snapshot
	batch    Batch
	pooled   *Batch // lends batch its memory
	reads    commit.ReadSet
	scans    []*scanReads // of its iterators

	// The batch's first ownBytes, indexed for reading.
	own      *ownWrites
	ownBytes int
	ownSeq   uint64

	outlastedTurn bool // see Transact
}

// ownWrites is what a transaction's reads see on top of its snapshot.
type ownWrites struct {
	*memtable.Memtable
	deadSpans deadSpans // those that have some of these writes, and so hold for no other reader
}

// Begin starts a transaction, which must end with Commit or Close. Most programs
// want Transact.
func (db *DB) Begin() *Tx {
	tx := &Tx{}
	tx.snapshot.open(db)
	tx.reads.Seq, tx.reads.Now = tx.snapshot.at.Seq, tx.snapshot.at.Now
	return tx
}

// Get is DB.Get in the transaction.
func (tx *Tx) Get(key []byte) ([]byte, error) { return valueOrNil(tx.AppendValue([]byte{}, key)) }

// AppendValue is DB.AppendValue in the transaction.
func (tx *Tx) AppendValue(dst, key []byte) ([]byte, error) {
	value, _, err := tx.find(dst, key, false)
	return value, err
}

// Has is DB.Has in the transaction.
func (tx *Tx) Has(key []byte) (bool, error) {
	_, _, err := tx.find(nil, key, true)
	return isFound(nil, err)
}

// Expiry is DB.Expiry in the transaction.
func (tx *Tx) Expiry(key []byte) (time.Time, error) { return expiry(tx, key) }

// AppendValueAndExpiry is DB.AppendValueAndExpiry in the transaction.
func (tx *Tx) AppendValueAndExpiry(dst, key []byte) ([]byte, time.Time, error) {
	return valueAndExpiry(tx, dst, key, false)
}

// GetMany is DB.GetMany in the transaction.
func (tx *Tx) GetMany(keys [][]byte) ([][]byte, error) {
	return collect(len(keys), func(f func(int, []byte) bool) error { return tx.visitMany(keys, false, withoutExpiry(f)) })
}

// GetManyFunc is DB.GetManyFunc in the transaction. If f writes to it, later keys see that.
func (tx *Tx) GetManyFunc(keys [][]byte, f func(i int, value []byte) bool) error {
	return tx.visitMany(keys, true, withoutExpiry(f))
}

// GetManyWithExpiry is GetManyFunc that also gives each value's expiry.
func (tx *Tx) GetManyWithExpiry(keys [][]byte, f func(i int, value []byte, expires time.Time) bool) error {
	return tx.visitMany(keys, true, withExpiry(f))
}

func (tx *Tx) visitMany(keys [][]byte, reuse bool, f visitor) error {
	return tx.snapshot.db.visitMany(&tx.snapshot, keys, reuse, func(i int, value []byte, expires int64) bool {
		var e entry.Entry
		switch tx.noteRead(keys[i], &e) {
		case entry.Live:
			value, expires = append([]byte{}, e.Value...), e.Expires
		case entry.Deleted:
			value, expires = nil, 0
		default:
			tx.reads.AddExpiry(expires)
		}
		return f(i, value, expires)
	})
}

func (tx *Tx) find(dst, key []byte, keyOnly bool) ([]byte, int64, error) {
	if err := tx.usable(); err != nil {
		return dst, 0, err
	}
	var e entry.Entry
	switch visibility := tx.noteRead(key, &e); {
	case visibility == entry.Absent:
		value, expires, err := tx.snapshot.find(dst, key, keyOnly)
		if err == nil {
			tx.reads.AddExpiry(expires)
		}
		return value, expires, err
	case visibility == entry.Deleted:
		return dst, 0, ErrNotFound
	case keyOnly:
		return dst, e.Expires, nil
	default:
		return append(dst, e.Value...), e.Expires, nil
	}
}

// noteRead looks for key among the transaction's own writes. If they leave it Absent, the
// answer comes from the store, and the commit depends on it.
func (tx *Tx) noteRead(key []byte, e *entry.Entry) entry.Visibility {
	if own := tx.ownWrites(); own != nil {
		if visibility := own.Get(key, &tx.snapshot.at, e); visibility != entry.Absent {
			return visibility
		}
		if own.Ranges().SeqOf(key) != 0 {
			return entry.Deleted
		}
	}
	tx.reads.AddKey(key)
	return entry.Absent
}

// ownWrites indexes the writes only once a read follows them. It returns nil if there are none.
func (tx *Tx) ownWrites() *ownWrites {
	if tx.ownBytes == len(tx.batch.data) {
		return tx.own
	}
	if tx.own == nil {
		tx.own = &ownWrites{Memtable: memtable.New(0)}
	}
	var e entry.Entry
	for rest, ok := entry.Decode(tx.batch.data[tx.ownBytes:], &e); ok; rest, ok = entry.Decode(rest, &e) {
		e.Seq = entry.Uncommitted + tx.ownSeq
		tx.ownSeq++
		tx.own.AddToBatch(&e)
	}
	tx.own.EndBatch()
	tx.ownBytes = len(tx.batch.data)
	tx.snapshot.at.Ranges = tx.snapshot.registered.Ranges.Union(tx.own.Ranges())
	return tx.own
}

// NewIterator is DB.NewIterator in the transaction. It sees the writes made before it. All the
// keys that it moves over count as read, absent ones too, so a new key among them is a conflict.
func (tx *Tx) NewIterator(r Range) *Iterator {
	it := tx.snapshot.db.newIterator(&tx.snapshot, r, tx.ownWrites())
	if it.cursor != nil {
		it.reads = &scanReads{set: &tx.reads}
		tx.scans = append(slices.DeleteFunc(tx.scans, func(s *scanReads) bool { return s.set == nil }), it.reads)
	}
	return it
}

// Put is DB.Put at the commit. A write that gives ErrTooLarge is skipped, and the rest can still commit.
func (tx *Tx) Put(key, value []byte) error {
	return tx.add(&entry.Entry{Kind: entry.Put, Key: key, Value: value})
}

// PutUntil is DB.PutUntil at the commit.
func (tx *Tx) PutUntil(key, value []byte, expires time.Time) error {
	return tx.add(putUntil(key, value, expires))
}

// Delete is DB.Delete at the commit.
func (tx *Tx) Delete(key []byte) error { return tx.add(&entry.Entry{Kind: entry.Delete, Key: key}) }

// DeleteRange is DB.DeleteRange at the commit.
func (tx *Tx) DeleteRange(r Range) error {
	if r.keys().IsEmpty() {
		return tx.writable()
	}
	return tx.add(r.tombstone())
}

func (tx *Tx) add(e *entry.Entry) error {
	if err := tx.writable(); err != nil {
		return err
	}
	if tx.pooled == nil {
		tx.pooled = batchPool.Get().(*Batch)
		tx.batch.data = tx.pooled.data
	}
	return tx.batch.tryAdd(e)
}

func (tx *Tx) usable() error {
	if tx.snapshot.isClosed() || tx.snapshot.db.versions.Closing() {
		return ErrClosed
	}
	return nil
}

func (tx *Tx) writable() error {
	if err := tx.usable(); err != nil {
		return err
	}
	return tx.snapshot.db.versions.Writable()
}

// Commit applies all the writes atomically or, with an error such as ErrConflict, none. Either
// way the transaction ends. One that has only read never conflicts.
func (tx *Tx) Commit() error {
	defer tx.recycle()
	return tx.commit(nil)
}

// recycle keeps the memory of an ended transaction's batch for the next one.
func (tx *Tx) recycle() {
	if tx.pooled != nil && cap(tx.batch.data) <= maxPooledBytes {
		tx.pooled.data = tx.batch.data[:0]
		batchPool.Put(tx.pooled)
	}
	tx.batch, tx.pooled, tx.ownBytes = Batch{}, nil, 0
}

func (tx *Tx) commit(lock *commit.KeyLock) error {
	if tx.snapshot.isClosed() {
		return ErrClosed
	}
	// The snapshot stays open until the end, as the check for conflicts relies on it.
	defer tx.snapshot.release()
	if tx.batch.count == 0 {
		return nil
	}
	return closedOr(tx.snapshot.db.pipeline.Write(tx.forCommit(), lock))
}

func (tx *Tx) forCommit() commit.Batch {
	for _, scan := range tx.scans {
		scan.close()
	}
	b := tx.batch.forCommit()
	b.Reads = &tx.reads
	return b
}

// Close discards the writes, if the transaction has not ended already. It returns nil.
func (tx *Tx) Close() error {
	tx.snapshot.release()
	tx.recycle()
	return nil
}
