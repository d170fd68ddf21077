// Package filter holds Sift's filters as plain data structures. A filter
// answers "may this set contain the item?" from a few bits an item: "no" is
// certain, and "maybe" is wrong at a rate that more bits make smaller.
//
// Four kinds are for use on their own. [Bloom] is the fastest, and needs no lock.
// [Scalable] grows. [Cuckoo] deletes and counts, and can grow. [Counting]
// deletes and never refuses an add. Each takes an item as bytes, as a string, or
// as its [Hash], so that one hash can serve many filters; [Typed] takes values.
//
// [LineBloom] and [Ribbon] are the filters in the store's tables.
package filter

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// Hash returns the hash by which filters know an item: XXH64 with seed 0. It is
// the same on every platform, and saved filters depend on it. Methods that take
// a hash need one this well mixed; a counter will not do.
func Hash(item []byte) uint64 { return xxhash.Sum64(item) }

// HashString is Hash for a string.
func HashString(item string) uint64 { return xxhash.Sum64String(item) }

// golden is 2^64 divided by the golden ratio, made odd. Multiplying by it
// stirs all of a hash into the product's high bits.
const golden = 0x9e3779b97f4a7c15

// rehash derives from a hash another that behaves as if unrelated to it.
func rehash(hash uint64) uint64 {
	hash *= golden
	return (hash ^ hash>>32) * 0xd6e8feb86659fd93
}

// reduce maps a hash evenly onto [0, n), by its high bits and with no division.
func reduce(hash uint64, n int) int {
	high, _ := bits.Mul64(hash, uint64(n))
	return int(high)
}

func reduce64(hash, n uint64) uint64 {
	high, _ := bits.Mul64(hash, n)
	return high
}
