package kv

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/commit"
	"github.com/siftkv/siftkv/memtable"
)

// Beyond these limits a write gives ErrTooLarge, before anything is written.
const (
	MaxKeySize   = entry.MaxKeyBytes   // 64 KiB
	MaxValueSize = entry.MaxValueBytes // 256 MiB
	MaxBatchSize = 1 << 30             // as Batch.Size counts it; also that of a transaction's writes
)

// Batch is a list of writes that DB.Write applies in order, all or none. The
// zero value is ready. It is not safe for concurrent use.
type Batch struct {
	data        []byte
	count, size int
	has         commit.Contents
	err         error // for the first entry that was too large
}

// Put adds a copy of a key and its value.
func (b *Batch) Put(key, value []byte) { b.add(&entry.Entry{Kind: entry.Put, Key: key, Value: value}) }

// PutUntil adds what DB.PutUntil writes.
func (b *Batch) PutUntil(key, value []byte, expires time.Time) { b.add(putUntil(key, value, expires)) }

// Delete adds the deletion of a key.
func (b *Batch) Delete(key []byte) { b.add(&entry.Entry{Kind: entry.Delete, Key: key}) }

// DeleteRange adds the deletion of all keys in a range, those earlier in the batch
// included. It adds nothing for an empty range.
func (b *Batch) DeleteRange(r Range) {
	if !r.keys().IsEmpty() {
		b.add(r.tombstone())
	}
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() { *b = Batch{data: b.data[:0]} }

// Len returns the number of writes.
func (b *Batch) Len() int { return b.count }

// Size returns the bytes of all keys and values, plus 20 for each write and 8 for each expiry.
func (b *Batch) Size() int { return b.size }

// Op is one write of a batch.
type Op struct {
	Kind       OpKind
	Key, Value []byte
	Expires    time.Time // of a put; zero means never
	Range      Range     // of OpDeleteRange, in place of Key
}

// OpKind says what a write does.
type OpKind = entry.Kind

// The kinds of write.
const (
	OpPut         = entry.Put
	OpDelete      = entry.Delete
	OpDeleteRange = entry.DeleteRange
)

// All yields the writes in order, up to any that was too large. Their bytes are the batch's
// own: do not change them, or keep them past Reset.
func (b *Batch) All() iter.Seq[Op] {
	return func(yield func(Op) bool) {
		var e entry.Entry
		for rest, ok := entry.Decode(b.data, &e); ok; rest, ok = entry.Decode(rest, &e) {
			e.Key, e.Value = slices.Clip(e.Key), slices.Clip(e.Value)
			op := Op{Kind: e.Kind, Key: e.Key, Expires: timeOf(e.Expires)}
			if e.Kind == entry.Put {
				op.Value = e.Value
			}
			if e.Kind == entry.DeleteRange {
				op.Key, op.Range = nil, Range(e.RangeTombstone().Range)
			}
			if !yield(op) {
				return
			}
		}
	}
}

func (b *Batch) add(e *entry.Entry) {
	if b.err == nil {
		b.err = b.tryAdd(e)
	}
	if b.err != nil {
		// A loop that fills a batch up to some size must end even after an error.
		b.count++
		b.size = int(min(int64(b.size)+int64(memtable.SizeOf(e)), math.MaxInt32))
	}
}

// tryAdd changes nothing if it fails.
func (b *Batch) tryAdd(e *entry.Entry) error {
	if err := checkSize(e); err != nil {
		return err
	}
	size := memtable.SizeOf(e)
	if size > MaxBatchSize-b.size {
		return fmt.Errorf("the batch is %w: the limit is 1 GiB", ErrTooLarge)
	}
	b.data = entry.Append(b.data, e)
	b.has.Add(e)
	b.count++
	b.size += size
	return nil
}

func (b *Batch) forCommit() commit.Batch { return commit.Batch{Data: b.data, Size: b.size, Has: b.has} }

func checkSize(e *entry.Entry) error {
	keyBytes := len(e.Key)
	if e.Kind == entry.DeleteRange {
		keyBytes = max(keyBytes, len(e.Value))
	}
	if keyBytes > MaxKeySize {
		return fmt.Errorf("a key of %d bytes is %w: the limit is 64 KiB", keyBytes, ErrTooLarge)
	}
	if len(e.Value) > MaxValueSize {
		return fmt.Errorf("a value of %d bytes is %w: the limit is 256 MiB", len(e.Value), ErrTooLarge)
	}
	return nil
}
