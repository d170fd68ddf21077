// Package guava reads, writes and uses the Bloom filters of Google's Guava
// library for Java, in the format of BloomFilter.writeTo.
//
// An item is the bytes that the Java side's funnel produces: a string funnel
// with UTF-8 gives the string, and numbers are little-endian. The format records
// no funnel and has no checksum, so other bytes for an item, or a flipped bit in
// the file, silently give false negatives. Where no Java program shares the
// filter, filter.Bloom is faster and checks what it loads.
package guava

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/twmb/murmur3"
)

const (
	// Guava's two ways to turn a hash into bit positions. Only old files use the first.
	strategy32 = 0
	strategy64 = 1

	maxWords = min(math.MaxInt32, math.MaxInt/8)
)

// Filter is a Bloom filter with Guava's hashing and layout. It is safe for
// concurrent use and takes no lock, except that unmarshaling needs exclusive
// access. The zero value has no bits, so it answers "maybe" to everything.
type Filter struct {
	words    []uint64
	probes   int
	strategy byte
}

// New returns the empty filter that BloomFilter.create makes for capacity items
// and that false-positive rate. As there, a capacity of 0 counts as 1.
func New(capacity int, rate float64) (*Filter, error) {
	if capacity < 0 || !(rate > 0 && rate < 1) {
		return nil, fmt.Errorf("guava: need a capacity of 0 or more and a rate between 0 and 1, not %d and %v", capacity, rate)
	}
	ln2 := float64(math.Ln2) // a variable, so that its square is rounded as in Java
	words := math.Ceil(math.Trunc(-float64(max(1, capacity))*math.Log(rate)/(ln2*ln2)) / 64)
	probes := max(1, math.Round(-math.Log(rate)/ln2))
	if words < 1 || words > maxWords || probes > math.MaxUint8 {
		return nil, fmt.Errorf("guava: %d items at a rate of %v need %.0f words and %.0f probes, which is out of range",
			capacity, rate, words, probes)
	}
	return &Filter{words: make([]uint64, int(words)), probes: int(probes), strategy: strategy64}, nil
}

// bit returns the word and the mask of an item's probe number i.
func (f *Filter) bit(h1, h2 uint64, i int) (*uint64, uint64) {
	position := (h1 + uint64(i)*h2) & math.MaxInt64
	if f.strategy == strategy32 {
		sum := int32(h1) + int32(i+1)*int32(h1>>32)
		position = uint64(max(sum, ^sum))
	}
	position %= 64 * uint64(len(f.words))
	return &f.words[position/64], 1 << (position % 64)
}

// Add puts an item in the filter and reports whether it was certainly new.
func (f *Filter) Add(item []byte) bool { return f.add(murmur3.Sum128(item)) }

// AddString is Add for a string.
func (f *Filter) AddString(item string) bool { return f.add(murmur3.StringSum128(item)) }

func (f *Filter) add(h1, h2 uint64) (isNew bool) {
	for i := range f.probes {
		if word, mask := f.bit(h1, h2, i); atomic.LoadUint64(word)&mask == 0 {
			atomic.OrUint64(word, mask)
			isNew = true
		}
	}
	return isNew
}

// MayContain reports whether the item may have been added. False is certain.
func (f *Filter) MayContain(item []byte) bool { return f.mayContain(murmur3.Sum128(item)) }

// MayContainString is MayContain for a string.
func (f *Filter) MayContainString(item string) bool { return f.mayContain(murmur3.StringSum128(item)) }

func (f *Filter) mayContain(h1, h2 uint64) bool {
	for i := range f.probes {
		if word, mask := f.bit(h1, h2, i); atomic.LoadUint64(word)&mask == 0 {
			return false
		}
	}
	return true
}

// Size returns the bytes of memory that the filter's bits take.
func (f *Filter) Size() int64 { return 8 * int64(len(f.words)) }
