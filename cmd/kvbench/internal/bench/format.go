package bench

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// printable escapes control characters, so that a key, path or argument cannot
// break the line or send commands to the terminal.
func printable(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r != utf8.RuneError && strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		}
		s = s[size:]
	}
	return b.String()
}

// columns lays rows out at the given widths. A negative width aligns left.
func columns(rows [][]string, widths ...int) string {
	var b []byte
	for _, row := range rows {
		b = fmt.Appendf(b, "%*s", widths[0], row[0])
		for i, cell := range row[1:] {
			b = fmt.Appendf(b, " %*s", widths[min(i+1, len(widths)-1)], cell)
		}
		b = append(b, '\n')
	}
	return string(b)
}

func plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func title(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// exactPercent formats a share that the user typed, without rounding it.
func exactPercent(share float64) string { return humanize.FtoaWithDigits(100*share, 6) + "%" }

func byteSize(n int64) string { return humanize.IBytes(uint64(n)) }

// percent rounds down, so that it claims 100% only when that is true.
func percent(share float64) string { return fmt.Sprintf("%.1f%%", math.Floor(1000*share)/10) }

// mean formats a count per lookup.
func mean(x float64) string { return fmt.Sprintf("%.3f", x) }

func wholeNumber(x float64) string { return humanize.Comma(int64(x)) }

func rate(share float64) string {
	if share > 0 && share < 1e-6 {
		return "<0.0001%"
	}
	return fmt.Sprintf("%.4f%%", 100*share)
}

func duration(d time.Duration) string {
	switch {
	case d < time.Microsecond:
		return strconv.Itoa(int(d)) + " ns"
	case d < time.Millisecond:
		return fmt.Sprintf("%.1f µs", 1e6*d.Seconds())
	default:
		return fmt.Sprintf("%.1f ms", 1e3*d.Seconds())
	}
}
