// Package entry defines what every layer of the store passes around: one version
// of one key, iterators over such versions, and the rule that says which version
// a reader sees.
package entry

import "bytes"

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
)

// Known reports whether this version of Sift understands k.
func (k Kind) Known() bool { return k == Put || k == Delete }

// Entry is one version of a key.
type Entry struct {
	Key, Value []byte
	// Seq is the sequence number, which rises with each write. Compaction sets it
	// to 0 for a key's oldest version once every reader can see that version.
	Seq  uint64
	Kind Kind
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

// Pack joins a sequence number and a kind in one word.
func Pack(seq uint64, kind Kind) uint64 { return seq<<4 | uint64(kind) }

// Unpack undoes Pack.
func Unpack(word uint64) (seq uint64, kind Kind) { return word >> 4, Kind(word & 15) }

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
