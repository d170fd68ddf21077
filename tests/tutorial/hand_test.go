package tutorial_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/filter"
)

// These tests redo the lessons' hand calculations, and look for each result in them.

func shows(t *testing.T, format string, args ...any) {
	t.Helper()
	want := fmt.Sprintf(format, args...)
	if !slices.ContainsFunc(pages(t), func(path string) bool { return strings.Contains(readFile(t, path), want) }) {
		t.Errorf("the lessons lack\n%s", want)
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
	showsToyRate(t, set)

	// The exercise adds two more.
	for _, key := range []string{"olive", "papaya"} {
		for _, bit := range toyBits(key) {
			set[bit] = 1
		}
	}
	showsToyRate(t, set)
}

func showsToyRate(t *testing.T, set [16]int) {
	ones := strings.Count(fmt.Sprint(set), "1")
	shows(t, "(%d/16)² = %.0f%%", ones, 100*math.Pow(float64(ones)/16, 2))
}

func TestFilterForABillionKeys(t *testing.T) {
	bitsPerKey := math.Log(1/0.001) / (math.Ln2 * math.Ln2)
	shows(t, "= %.1f bits per key, which is %.1f GB", bitsPerKey, bitsPerKey/8)
}

// The prose says each of these in other words. If -update drops one, it needs rewriting.
func TestOutputStillHasWhatTheProseQuotes(t *testing.T) {
	var output strings.Builder
	for _, b := range allBlocks(t) {
		if b.language == "text" {
			output.WriteString(b.text)
		}
	}
	for _, quoted := range []string{
		"not found: 3 blocks read, 0 reads saved", "\nfound: 3 blocks read, 0 reads saved",
		"not found: 0 blocks read, 3 reads saved", "\nfound: 1 block read, 2 reads saved",
		"bit 272 of line 327 is 0", `key  "user12387"`, " 1,075 ", "  deleted  ",
		"not found: 0 blocks read, 1 read saved", "not found: 0 blocks read, 0 reads saved",
		"\nfound: 2 blocks read, 1 read saved",
	} {
		if !strings.Contains(output.String(), quoted) {
			t.Errorf("no output has %q", quoted)
		}
	}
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

func TestFourImportsBecomeOneTable(t *testing.T) {
	var tables []int
	for line := range strings.Lines(readFile(t, root+"docs/tutorial/4-compaction.md")) {
		if strings.HasPrefix(line, "tiers/") {
			tables = append(tables, len(strings.Fields(line)))
		}
	}
	if want := []int{1, 2, 3, 1}; !slices.Equal(tables, want) {
		t.Errorf("the lesson lists %v tables, but its prose says %v", tables, want)
	}
}
