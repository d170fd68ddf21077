// Package entry defines what every layer of the store passes around: one version
// of one key, iterators over such versions, and the rule that says which version
// a reader sees.
package entry

import (
	"bytes"
	"encoding/binary"
)

// Limits on what one entry may hold.
const (
	MaxKeyBytes   = 64 << 10
	MaxValueBytes = 256 << 20
)

// Kind says what an entry does. Files keep it in four bits.
type Kind uint8

// The kinds of entry. Delete is a tombstone.
const (
	Put Kind = iota + 1
	Delete
	// expiringPut is how a Put with an expiry is stored: its value starts with that.
	expiringPut
	// DeleteRange is a RangeTombstone. Its key is the start, and its value the end or,
	// if there is none, empty.
	DeleteRange
)

// Known reports whether this version of Sift understands k.
func (k Kind) Known() bool { return k >= Put && k <= DeleteRange }

// Entry is one version of a key.
type Entry struct {
	Key, Value []byte
	// Seq is the sequence number, which rises with each write. Compaction sets it
	// to 0 for a key's oldest version once every reader can see that version.
	Seq  uint64
	Kind Kind
	// Expires is the time, in Unix milliseconds, from which a Put acts as a tombstone.
	// Zero means never.
	Expires int64
	// Large, if set, stands in for Value: a table's iterator reads no large value
	// until it is asked to.
	Large LargeValue
}

// LargeValue is a value that is still in its table.
type LargeValue interface {
	Len() int
	// AppendTo reads the value. On an error it returns dst unchanged.
	AppendTo(dst []byte) ([]byte, error)
}

// Size is the length of the key and the value together.
func (e *Entry) Size() int64 {
	if e.Large != nil {
		return int64(len(e.Key)) + int64(e.Large.Len())
	}
	return int64(len(e.Key)) + int64(len(e.Value))
}

// Follows reports whether e sorts after another entry: by key, and then newest first.
func (e *Entry) Follows(other *Entry) bool {
	order := bytes.Compare(e.Key, other.Key)
	return order > 0 || order == 0 && e.Seq < other.Seq
}

// ExpiryBytes is what an expiry adds to a stored entry.
const ExpiryBytes = 8

// Word packs the sequence number and the kind, as memtables and tables store them.
func (e *Entry) Word() uint64 { return e.Seq<<4 | uint64(e.storedKind()) }

func (e *Entry) storedKind() Kind {
	if e.Expires != 0 {
		return expiringPut
	}
	return e.Kind
}

// AppendExpiry appends what is stored between the key and the value.
func (e *Entry) AppendExpiry(dst []byte) []byte {
	if e.Expires == 0 {
		return dst
	}
	return binary.LittleEndian.AppendUint64(dst, uint64(e.Expires))
}

// Unpack undoes Word and AppendExpiry. It takes any expiry off the front of e.Value,
// and reports whether the entry is well formed and of a known kind.
func (e *Entry) Unpack(word uint64) bool {
	e.Seq, e.Kind, e.Expires = word>>4, Kind(word&15), 0
	return e.Kind == Put || e.unpackOther()
}

func (e *Entry) unpackOther() bool {
	if e.Kind != expiringPut || len(e.Value) < ExpiryBytes {
		return e.Kind == Delete || e.Kind == DeleteRange && (len(e.Value) == 0 || bytes.Compare(e.Key, e.Value) < 0)
	}
	e.Kind, e.Expires, e.Value = Put, int64(binary.LittleEndian.Uint64(e.Value)), e.Value[ExpiryBytes:]
	return e.Expires > 0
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
