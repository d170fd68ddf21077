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
func (db *DB) Put(key, value []byte) error { return db.writeOne(entry.Put, key, value, nil) }

// Delete removes a key. It is no error if the key is absent.
func (db *DB) Delete(key []byte) error { return db.writeOne(entry.Delete, key, nil, nil) }

var batchPool = sync.Pool{New: func() any { return new(Batch) }}

func (db *DB) writeOne(kind entry.Kind, key, value []byte, lock *commit.KeyLock) error {
	if len(value) > maxPooledBytes && len(value) <= MaxValueSize && len(key) <= MaxKeySize {
		header := entry.AppendHeader(nil, kind, key, len(value))
		return db.pipeline.Write(commit.Batch{
			Data: header, Key: header[len(header)-len(key):], Value: value,
			Size: memtable.EntryOverhead + len(key) + len(value), HasPuts: true,
		}, lock)
	}
	b := batchPool.Get().(*Batch)
	b.add(kind, key, value)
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
	return db.pipeline.Write(commit.Batch{Data: b.data, Size: b.size, HasPuts: b.hasPuts}, lock)
}

// Update atomically replaces a key's value with what f returns for it. Nil
// means absent, both ways. If f fails, nothing is written and Update returns its
// error.
//
// f runs once, and other writes to this key wait meanwhile. So f may read the
// store, but must not write to it: it could wait for itself until Close. To change
// several keys atomically, write a Batch.
func (db *DB) Update(key []byte, f func(old []byte) ([]byte, error)) error {
	key = bytes.Clone(key) // f may change the caller's slice
	lock := db.pipeline.Lock(key)
	defer db.pipeline.Unlock(lock)
	if err := db.versions.Writable(); err != nil {
		return err
	}
	old, err := db.Get(key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	value, err := f(old)
	switch {
	case err != nil || value == nil && old == nil:
		return err
	case value == nil:
		return db.writeOne(entry.Delete, key, nil, lock)
	default:
		return db.writeOne(entry.Put, key, value, lock)
	}
}

// Sync makes all earlier writes survive a power cut. Only a store opened with
// NoSync needs it. Concurrent calls share one sync, and writers do not wait for it.
func (db *DB) Sync() error { return db.pipeline.Sync() }
