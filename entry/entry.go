// Package entry defines what every layer of the store passes around: one
// version of one key, and an iterator over such versions.
package entry

import (
	"encoding/binary"
	"math"
)

// Limits on what one entry may hold.
const (
	MaxKeyBytes   = 64 << 10
	MaxValueBytes = 256 << 20
)

// Latest is the sequence number that sees every entry.
const Latest = math.MaxUint64

// Kind says what an entry does. Files keep it in four bits.
type Kind uint8

// The kinds of entry. None stands for "no entry" and is never stored.
const (
	None Kind = iota
	Put
	Delete
)

// Known reports whether this version of Sift understands k.
func (k Kind) Known() bool { return k == Put || k == Delete }

// Entry is one version of a key. Entries sort by key and then newest first.
type Entry struct {
	Key, Value []byte
	Seq        uint64
	Kind       Kind
}

// Size is the length of the key and the value together.
func (e *Entry) Size() int64 { return int64(len(e.Key)) + int64(len(e.Value)) }

// Pack joins a sequence number and a kind in one word.
func Pack(seq uint64, kind Kind) uint64 { return seq<<4 | uint64(kind) }

// Unpack undoes Pack.
func Unpack(word uint64) (seq uint64, kind Kind) { return word >> 4, Kind(word & 15) }

// Head returns a number that orders keys as far as their first seven bytes do.
// Its low byte is the key's length, capped at 8, so keys with equal heads are
// equal unless IsLong holds for that head.
func Head(key []byte) uint64 {
	if len(key) > HeadBytes {
		return binary.BigEndian.Uint64(key)&^0xff | (HeadBytes + 1)
	}
	head := uint64(len(key))
	for i, b := range key {
		head |= uint64(b) << (56 - 8*i)
	}
	return head
}

// HeadBytes is how much of a key its Head holds.
const HeadBytes = 7

// IsLong reports whether head comes from a key that it does not hold whole.
func IsLong(head uint64) bool { return uint8(head) > HeadBytes }

// SharedPrefix returns how many leading bytes a and b have in common.
func SharedPrefix(a, b []byte) int {
	n := min(len(a), len(b))
	for i := range n {
		if a[i] != b[i] {
			return i
		}
	}
	return n
}

// Iterator walks entries in order. Each move returns the entry that it lands
// on, which is read-only and valid until the next move, or nil at the end or
// on an error. Next may only follow an entry from SeekGE or Next, and Prev one
// from Last, SeekLT or Prev: to turn around, seek.
type Iterator interface {
	// SeekGE moves to the newest version of the first key at or after key.
	SeekGE(key []byte) *Entry
	// SeekLT moves to the oldest version of the last key before key.
	SeekLT(key []byte) *Entry
	Last() *Entry
	Next() *Entry
	Prev() *Entry
	// Err returns the error, if any, that made a move return nil.
	Err() error
}
