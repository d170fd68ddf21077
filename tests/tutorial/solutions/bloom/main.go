// Command bloom solves the tutorial's exercise "Write a Bloom filter".
package main

import (
	"fmt"
	"math"

	"github.com/siftkv/siftkv/filter"
)

type bloom []bool

func (f bloom) positions(key string) (positions [7]uint64) {
	hash := filter.HashString(key)
	a, b := hash>>32, hash&math.MaxUint32
	for i := range positions {
		positions[i] = (a + uint64(i)*b) % uint64(len(f))
	}
	return positions
}

func (f bloom) add(key string) {
	for _, position := range f.positions(key) {
		f[position] = true
	}
}

func (f bloom) mayContain(key string) bool {
	for _, position := range f.positions(key) {
		if !f[position] {
			return false
		}
	}
	return true
}

// percentAdmitted asks about the keys from prefix0 on.
func (f bloom) percentAdmitted(prefix string, keys int) float64 {
	admitted := 0
	for i := range keys {
		if f.mayContain(fmt.Sprint(prefix, i)) {
			admitted++
		}
	}
	return 100 * float64(admitted) / float64(keys)
}

func main() {
	const keys = 100_000
	f := make(bloom, 10*keys)
	for i := range keys {
		f.add(fmt.Sprint("user", i))
	}
	fmt.Printf("maybe for %.2f%% of its own keys\n", f.percentAdmitted("user", keys))
	fmt.Printf("maybe for %.2f%% of other keys\n", f.percentAdmitted("guest", 1_000_000))
}
