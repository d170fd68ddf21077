package kv

import (
	"encoding/binary"
	"errors"

	"github.com/siftkv/siftkv/entry"
)

// Put sets a key's value. Both are copied, and either may be empty.
func (db *DB) Put(key, value []byte) error { return db.writeOne(entry.Put, key, value, false) }

// Delete removes a key. It is no error if the key is absent.
func (db *DB) Delete(key []byte) error { return db.writeOne(entry.Delete, key, nil, false) }

func (db *DB) writeOne(kind entry.Kind, key, value []byte, holder bool) error {
	r := requestPool.Get().(*request)
	defer r.release()
	r.batch = &r.own
	if r.own.add(kind, key, value); r.own.err != nil {
		return r.own.err
	}
	return db.submit(r, holder)
}

// Write applies a batch atomically, and leaves it unchanged.
func (db *DB) Write(b *Batch) error {
	if b == nil || b.count == 0 {
		return db.writable()
	}
	if b.err != nil {
		return b.err
	}
	r := requestPool.Get().(*request)
	defer r.release()
	r.batch = b
	return db.submit(r, false)
}

// Update atomically replaces a key's value with what f returns for it. Nil
// means absent, both ways. If f fails, nothing is written and Update returns its
// error.
//
// f runs once, and other writes to this key wait meanwhile. So f may read the
// store, but should not write to it.
func (db *DB) Update(key []byte, f func(old []byte) ([]byte, error)) error {
	if err := db.writable(); err != nil {
		return err
	}
	held := string(key) // f may change the caller's slice
	db.queue.hold(held)
	defer db.queue.letGo(held)
	old, err := db.Get(key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	value, err := f(old)
	switch {
	case err != nil || value == nil && old == nil:
		return err
	case value == nil:
		return db.writeOne(entry.Delete, []byte(held), nil, true)
	default:
		return db.writeOne(entry.Put, []byte(held), value, true)
	}
}

// Sync makes all earlier writes survive a power cut. Only a store opened with
// NoSync needs it. Concurrent calls share one sync, and writers do not wait for it.
func (db *DB) Sync() error {
	if err := db.writable(); err != nil {
		return err
	}
	// If the log has just been replaced, it was synced first.
	if err := db.log.Load().Sync(); err != nil {
		return db.fail(err)
	}
	return nil
}

// commit writes a group of batches to the log and then to the memtable. Readers
// see none of it until the sequence number moves, which is the last step.
func (db *DB) commit(group []*request, size int64) error {
	db.writeMu.Lock()
	defer db.writeMu.Unlock()
	if err := db.writable(); err != nil {
		return err
	}
	if used := db.view.Load().buffers[0].Size(); used > 0 && used+size > db.opts.MemtableSize {
		if err := db.rotate(); err != nil {
			return err
		}
	}

	seq, log, mem := db.seq.Load(), db.log.Load(), db.view.Load().buffers[0]
	binary.LittleEndian.PutUint64(db.seqBuf[:], seq+1)
	db.parts = append(db.parts[:0], db.seqBuf[:])
	for _, r := range group {
		db.parts = append(db.parts, r.batch.data)
		for e := range r.batch.entries {
			mem.PrefetchSlot(e.Key)
		}
	}
	before := log.Size()
	err := log.Append(db.parts...)
	clear(db.parts)
	if err == nil && !db.opts.NoSync {
		err = log.Sync()
	}
	if err != nil {
		return db.fail(err)
	}
	db.totals.logBytes.Add(log.Size() - before)

	for _, r := range group {
		for e := range r.batch.entries {
			seq++
			mem.Add(seq, e.Kind, e.Key, e.Value)
		}
	}
	db.seq.Store(seq)
	return nil
}
