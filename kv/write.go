package kv

import (
	"bytes"
	"errors"
	"sync"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/commit"
	"github.com/siftkv/siftkv/memtable"
)

// Put sets a key's value. Both are copied, and either may be empty.
func (db *DB) Put(key, value []byte) error {
	return db.writeOne(&entry.Entry{Kind: entry.Put, Key: key, Value: value}, nil)
}

// Delete removes a key. It is no error if the key is absent.
func (db *DB) Delete(key []byte) error {
	return db.writeOne(&entry.Entry{Kind: entry.Delete, Key: key}, nil)
}

// DeleteRange removes all keys in a range, and the zero Range is everything. It writes one
// range tombstone, however many keys that covers, and their space comes back by itself.
func (db *DB) DeleteRange(r Range) error {
	if r.keys().IsEmpty() {
		return db.versions.Writable()
	}
	return db.writeOne(r.tombstone(), nil)
}

var batchPool = sync.Pool{New: func() any { return new(Batch) }}

func (db *DB) writeOne(e *entry.Entry, lock *commit.KeyLock) error {
	if len(e.Value) > maxPooledBytes && checkSize(e) == nil {
		single := &entry.Entry{Kind: e.Kind, Key: bytes.Clone(e.Key), Value: e.Value, Expires: e.Expires}
		b := commit.Batch{Data: entry.AppendHeader(nil, e), Single: single, Size: memtable.SizeOf(e)}
		b.Has.Add(e)
		return db.pipeline.Write(b, lock)
	}
	b := batchPool.Get().(*Batch)
	b.add(e)
	err := db.write(b, lock)
	b.Reset()
	batchPool.Put(b)
	return err
}

// Write applies a batch atomically, and leaves it unchanged.
func (db *DB) Write(b *Batch) error { return db.write(b, nil) }

func (db *DB) write(b *Batch, lock *commit.KeyLock) error {
	if b == nil || b.count == 0 {
		return db.versions.Writable()
	}
	if b.err != nil {
		return b.err
	}
	return db.pipeline.Write(b.forCommit(), lock)
}

// Update atomically replaces a key's value with what f returns for it, and keeps its
// expiry. Nil means absent, both ways. If f fails or changes nothing, nothing is written,
// and Update returns f's error.
//
// f runs once, and other writes to this key wait meanwhile. So f may read the
// store, but must not write to it: it could wait for itself until Close. To change
// several keys, use Transact.
func (db *DB) Update(key []byte, f func(old []byte) ([]byte, error)) error {
	key = bytes.Clone(key) // f may change the caller's slice
	lock := db.pipeline.Lock([][]byte{key}, nil)
	defer db.pipeline.Unlock(lock)
	if err := db.versions.Writable(); err != nil {
		return err
	}
	old, expires, err := db.find([]byte{}, key, false)
	if errors.Is(err, ErrNotFound) {
		old, expires = nil, 0
	} else if err != nil {
		return err
	}
	before := string(old) // f may change old in place
	value, err := f(old)
	switch {
	case err != nil || (value == nil) == (old == nil) && string(value) == before:
		return err
	case value == nil:
		return db.writeOne(&entry.Entry{Kind: entry.Delete, Key: key}, lock)
	default:
		return db.writeOne(&entry.Entry{Kind: entry.Put, Key: key, Value: value, Expires: expires}, lock)
	}
}

// Sync makes all earlier writes survive a power cut. Only a store opened with
// NoSync needs it. Concurrent calls share one sync, and writers do not wait for it.
func (db *DB) Sync() error { return db.pipeline.Sync() }
