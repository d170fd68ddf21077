// Package amount reads the numbers that people give to the commands' flags.
package amount

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// thousands matches a number whose commas separate thousands. Other commas are
// refused, because humanize ignores them and would read 1,5M as 15M.
var thousands = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+([^,\d][^,]*)?$`)

// Size parses a number such as 1e6, 1_000, 1,000, 2M or 64MiB. It must be a
// whole number from low to high.
func Size(text string, low, high int64) (n int64, ok bool) {
	text = strings.ReplaceAll(text, "_", "")
	if strings.Contains(text, ",") && !thousands.MatchString(text) {
		return 0, false
	}
	x, err := strconv.ParseFloat(text, 64)
	if err != nil {
		// Unlike ParseBytes, this is exact for numbers such as 8.2M.
		n, err := humanize.ParseBigBytes(text)
		if err != nil {
			return 0, false
		}
		x, _ = n.Float64()
	}
	return int64(x), x == math.Trunc(x) && x >= float64(low) && x <= float64(high) && x < math.MaxInt64
}

// Count is like Size but refuses a unit of bytes, since "1b" might mean a billion.
func Count(text string, low, high int64) (n int64, ok bool) {
	n, ok = Size(text, low, high)
	return n, ok && !strings.HasSuffix(strings.ToLower(text), "b")
}

// Share reads a number from 0 to 1, or from 0% to 100%.
func Share(text string) (x float64, ok bool) {
	text, isPercent := strings.CutSuffix(text, "%")
	x, err := strconv.ParseFloat(text, 64)
	if isPercent {
		x /= 100
	}
	return x, err == nil && x >= 0 && x <= 1
}
