// Package filter holds Sift's filters as plain data structures. A filter
// answers "may this set contain the item?" from a few bits an item: "no" is
// certain, and "maybe" is wrong at a rate that more bits make smaller.
//
// Filters take an item's Hash, so that one hash can serve many filters.
package filter

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// Hash returns the hash by which filters know an item: XXH64 with seed 0. It is
// the same on every platform, and saved filters depend on it.
func Hash(item []byte) uint64 { return xxhash.Sum64(item) }

// golden is 2^64 divided by the golden ratio, made odd. Multiplying by it
// stirs all of a hash into the product's high bits.
const golden = 0x9e3779b97f4a7c15

// reduce maps a hash evenly onto [0, n), by its high bits and with no division.
func reduce(hash uint64, n int) int {
	high, _ := bits.Mul64(hash, uint64(n))
	return int(high)
}
