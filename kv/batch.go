package kv

import (
	"fmt"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/memtable"
)

// Beyond these limits a write gives ErrTooLarge, before anything is written.
const (
	MaxKeySize   = entry.MaxKeyBytes   // 64 KiB
	MaxValueSize = entry.MaxValueBytes // 256 MiB
	MaxBatchSize = 1 << 30             // as Batch.Size counts it
)

// Batch is a list of writes that DB.Write applies in order, all or none. The
// zero value is ready. It is not safe for concurrent use.
type Batch struct {
	data        []byte
	count, size int
	hasPuts     bool
	err         error // for the first entry that was too large
}

// Put adds a copy of a key and its value.
func (b *Batch) Put(key, value []byte) { b.add(entry.Put, key, value) }

// Delete adds the deletion of a key.
func (b *Batch) Delete(key []byte) { b.add(entry.Delete, key, nil) }

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() { *b = Batch{data: b.data[:0]} }

// Len returns the number of writes.
func (b *Batch) Len() int { return b.count }

// Size returns the bytes of all keys and values, plus 20 for each write.
func (b *Batch) Size() int { return b.size }

func (b *Batch) add(kind entry.Kind, key, value []byte) {
	b.count++
	size := memtable.EntryOverhead + len(key) + len(value)
	switch {
	case b.err != nil:
	case len(key) > MaxKeySize:
		b.err = fmt.Errorf("a key of %d bytes is %w: the limit is 64 KiB", len(key), ErrTooLarge)
	case len(value) > MaxValueSize:
		b.err = fmt.Errorf("a value of %d bytes is %w: the limit is 256 MiB", len(value), ErrTooLarge)
	case size > MaxBatchSize-b.size:
		b.err = fmt.Errorf("the batch is %w: the limit is 1 GiB", ErrTooLarge)
	default:
		b.data = entry.Append(b.data, kind, key, value)
		b.hasPuts = b.hasPuts || kind == entry.Put
	}
	// A loop that fills a batch up to some size must end even after an error.
	b.size = int(min(int64(b.size)+int64(size), 1<<31-1))
}
