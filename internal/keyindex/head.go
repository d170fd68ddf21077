package keyindex

import "encoding/binary"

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
