package tutorial_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/filter"
)

// These tests redo the page's hand calculations, and look for each result in it.

func shows(t *testing.T, format string, args ...any) {
	t.Helper()
	if want := fmt.Sprintf(format, args...); !strings.Contains(readFile(t, pagePath), want) {
		t.Errorf("the page lacks\n%s", want)
	}
}

// toyBits returns a key's bits in the 16-bit filter: its hash's first two digits.
func toyBits(key string) [2]uint64 {
	hash := filter.HashString(key)
	return [2]uint64{hash >> 60, hash >> 56 & 15}
}

func TestSixteenBitFilter(t *testing.T) {
	var set [16]int
	stored := map[string]bool{}
	for _, key := range []string{"apple", "banana", "cherry", "lychee"} {
		bits := toyBits(key)
		set[bits[0]] = 1
		set[bits[1]] = 1
		stored[key] = true
		shows(t, "add %-7s %x, %x   %s\n", key, bits[0], bits[1], strings.Trim(fmt.Sprint(set), "[]"))
	}
	for _, key := range []string{"cherry", "olive", "papaya", "kiwi"} {
		bits, verdict := toyBits(key), "no"
		if first, second := set[bits[0]], set[bits[1]]; first+second == 2 && stored[key] {
			verdict = "maybe, and it is there"
		} else if first+second == 2 {
			verdict = "maybe, and it is not there"
		}
		shows(t, "| %s | %x, %x | %d, %d | %s |", key, bits[0], bits[1], set[bits[0]], set[bits[1]], verdict)
	}
	ones := strings.Count(fmt.Sprint(set), "1")
	shows(t, "(%d/16)² = %.0f%%", ones, 100*math.Pow(float64(ones)/16, 2))
}

func TestSizingTable(t *testing.T) {
	for _, bitsPerKey := range []float64{5, 10, 15} {
		k := math.Round(bitsPerKey * math.Ln2)
		rate := math.Pow(1-math.Exp(-k/bitsPerKey), k)
		shows(t, "| %v | %v | %.2g%% |", bitsPerKey, k, 100*rate)
	}
}

func TestLineAndBitOfTheLookup(t *testing.T) {
	const entries, golden = 20001, 0x9e3779b97f4a7c15
	hash := filter.HashString("user12345")
	lines := math.Round(entries * 10.0 / 512)
	share := float64(hash) / (1 << 64)
	shows(t, "%.3f × %v", share, lines)
	shows(t, "line %d", int(share*lines))
	shows(t, "the first is %d", hash*golden>>55)
}
