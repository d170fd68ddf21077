package filterbench

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// Heading names the columns of Rows.
var Heading = fmt.Sprintf("%13s  %-15s %8s %11s %10s %11s %10s\n",
	"items", "kind", "add ns", "present ns", "absent ns", "bytes/item", "rate")

// Rows formats results, one per line.
func Rows(results []Result) string {
	var b strings.Builder
	for _, r := range results {
		fmt.Fprintf(&b, "%13s  %-15s %8.1f %11.1f %10.1f %11.2f %9.4f%%\n",
			humanize.Comma(int64(r.Items)), r.Kind, r.AddNs, r.PresentNs, r.AbsentNs, r.BytesPerItem, 100*r.MeasuredRate)
	}
	return b.String()
}

// TextbookBits returns the bits per item that a textbook Bloom filter needs for a false-positive rate.
func TextbookBits(rate float64) float64 { return -math.Log(rate) / (math.Ln2 * math.Ln2) }
