// Package filter holds Sift's filters as plain data structures. A filter
// answers "may this set contain the item?" from a few bits per item: "no" is
// always right, while "maybe" can be a false positive. More bits per item give a
// lower false-positive rate.
//
// Four kinds are for use on their own. [Bloom] is the fastest, and needs no lock.
// [Scalable] grows. [Cuckoo] can delete, count and grow. [Counting] can delete,
// and never refuses an add. Each takes an item as bytes, as a string, or as its
// [Hash], so that one hash can serve many filters. [Typed] takes Go values.
//
// [LineBloom] and [Ribbon] are the filters in the store's SSTables.
//
// Every filter can be a struct field in encoding/json and encoding/gob. A zero
// value never gives a false negative, and saving one is an error.
package filter

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// Hash returns the hash that filters use for an item: XXH64 with seed 0. It is
// the same on every platform, and saved filters depend on it. A method that takes
// a hash needs a well-mixed one, and not a value such as a counter.
func Hash(item []byte) uint64 { return xxhash.Sum64(item) }

// HashString is Hash for a string.
func HashString(item string) uint64 { return xxhash.Sum64String(item) }

// golden is 2^64 divided by the golden ratio, made odd. Multiplying by it
// mixes every bit of a hash into the product's high bits.
const golden = 0x9e3779b97f4a7c15

// rehash derives a second hash that behaves as if independent of the first.
func rehash(hash uint64) uint64 {
	hash *= golden
	return (hash ^ hash>>32) * 0xd6e8feb86659fd93
}

// reduce maps a hash evenly onto [0, n), using its high bits. It is faster than
// the modulo operator, which needs a division.
func reduce(hash uint64, n int) int {
	high, _ := bits.Mul64(hash, uint64(n))
	return int(high)
}

func reduce64(hash, n uint64) uint64 {
	high, _ := bits.Mul64(hash, n)
	return high
}
