// Package dataset makes the keys and values that every engine is given.
//
// Keys are numbered by rank, and sort in that order. Odd ranks are stored and
// even ranks are absent, so an absent key always lies between two stored ones,
// and the right answer to any read follows from a rank without a reference copy.
package dataset

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// The key shapes.
const (
	Random  = "random"
	Counter = "counter"
	URL     = "url"
)

// Shapes lists every key shape.
var Shapes = []string{Random, Counter, URL}

const (
	minKeys      = 100
	maxKeys      = 100_000_000 // the digits of a URL run out soon after
	minValueSize = 16
	maxValueSize = 120 << 10 // an entry must fit in the RocksDB scanner's buffer
)

// Set describes the contents of a store.
type Set struct {
	Shape     string `json:"shape"`
	Keys      int    `json:"keys"`
	ValueSize int    `json:"value_size"`
}

// Validate reports whether the set can be generated.
func (s Set) Validate() error {
	switch {
	case !slices.Contains(Shapes, s.Shape):
		return fmt.Errorf("unknown key shape %q; choose from %v", s.Shape, Shapes)
	case s.Keys < minKeys || s.Keys > maxKeys:
		return fmt.Errorf("the key count must be from %d to %d", minKeys, maxKeys)
	case s.ValueSize < minValueSize || s.ValueSize > maxValueSize:
		return fmt.Errorf("the value size must be from %d to %d", minValueSize, maxValueSize)
	}
	return nil
}

func (s Set) String() string {
	return fmt.Sprintf("%d %s keys, %d-byte values", s.Keys, s.Shape, s.ValueSize)
}

// KeySize is the length of every key of the set.
func (s Set) KeySize() int { return len(s.AppendKey(nil, 0)) }

// Bytes is the size of all keys and values before compression.
func (s Set) Bytes() int64 { return int64(s.Keys) * int64(s.KeySize()+s.ValueSize) }

// Rank returns the rank of the i-th stored key.
func Rank(i int) int { return 2*i + 1 }

// Stored reports whether the key of the given rank is in the store.
func Stored(rank int) bool { return rank&1 == 1 }

// Versioned returns what FillValue and Check take in place of a rank, to get a
// different value for the same key. Version 1 is the value that is loaded.
func Versioned(rank int, version uint8) int { return rank + int(version-1)<<32 }

// AppendKey appends the key of the given rank, from 0 to 2*s.Keys.
func (s Set) AppendKey(dst []byte, rank int) []byte {
	r := uint64(rank)
	switch s.Shape {
	case Counter:
		return appendDigits(dst, r, 16)
	case URL:
		dst = appendDigits(append(dst, "https://www.example.com/shops/"...), r>>18, 3)
		dst = appendDigits(append(dst, "/departments/"...), r>>10&255, 3)
		dst = appendDigits(append(dst, "/products/"...), r&1023, 4)
		return appendDigits(append(dst, "?id="...), mix(r), 8)
	default:
		// A random point in each of equal intervals: uniform, yet sorted by rank.
		interval := math.MaxUint64 / uint64(2*s.Keys+1)
		dst = binary.BigEndian.AppendUint64(dst, r*interval+mix(r)%interval)
		return binary.BigEndian.AppendUint64(dst, mix(^r))
	}
}

// appendDigits appends the last width decimal digits of n.
func appendDigits(dst []byte, n uint64, width int) []byte {
	dst = append(dst, make([]byte, width)...)
	for i := range width {
		dst[len(dst)-1-i] = '0' + byte(n%10)
		n /= 10
	}
	return dst
}

// FillValue writes a key's value into value, which is ValueSize long. The
// first half is noise and the rest repeats it, so it compresses about 2:1.
func (s Set) FillValue(value []byte, rank int, key []byte) {
	word, step := noise(rank, key)
	half := s.noiseSize()
	for i := 0; i < half; i += 8 {
		binary.LittleEndian.PutUint64(value[i:], word)
		word += step
	}
	for i := half; i < len(value); i += half {
		copy(value[i:], value[:half])
	}
}

// Check returns an error unless key and value are, byte for byte, the entry of
// the given rank. It reads no other memory, so it adds no cache misses.
func (s Set) Check(rank int, key, value []byte) error {
	if len(value) != s.ValueSize {
		return fmt.Errorf("key %q: got %d bytes, want %d", key, len(value), s.ValueSize)
	}
	word, step := noise(rank, key)
	half := s.noiseSize()
	var diff uint64
	for i := 0; i < half; i += 8 {
		diff |= binary.LittleEndian.Uint64(value[i:]) ^ word
		word += step
	}
	if diff != 0 || !bytes.Equal(value[half:], value[:len(value)-half]) {
		return fmt.Errorf("key %q: not the entry of rank %d", key, rank)
	}
	return nil
}

// Version returns the version of a key's value, or an error if it is none of them.
func (s Set) Version(rank int, key, value []byte) (uint8, error) {
	version := uint8(1)
	if len(value) == s.ValueSize {
		word, _ := noise(rank, key)
		version += uint8((binary.LittleEndian.Uint64(value) - word) >> 32)
	}
	return version, s.Check(Versioned(rank, version), key, value)
}

func (s Set) noiseSize() int { return s.ValueSize / 16 * 8 }

// noise depends on the key too, so that a scan's keys are checked without generating them.
func noise(rank int, key []byte) (word, step uint64) {
	word = xxhash.Sum64(key) + uint64(rank)
	return word, mix(word)
}

// mix is the SplitMix64 hash.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
