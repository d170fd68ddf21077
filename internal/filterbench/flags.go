package filterbench

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/siftkv/siftkv/internal/amount"
)

const usage = `Usage: kvbench filters [flags]

Fills each kind of filter, and a Go map, with 16-byte items. Reports the time to
add and to look up, the memory an item and the measured false-positive rate.
`

// kind is a subject, and a generous guess at its memory.
type kind struct {
	Subject
	timesTextbook, moreBits float64
}

var kinds = []kind{
	{Bloom, 1.12, 0}, {BloomUnshared, 1.12, 0}, {BloomBatch, 1.12, 0},
	{Scalable, 1.12, 7}, {Counting, 4.48, 0}, {Cuckoo, 0.76, 7}, {Map, 0, 8 * 80},
}

func (k kind) estimate(items int, rate float64) int64 {
	textbookBits := -math.Log(rate) / (math.Ln2 * math.Ln2)
	return int64(float64(items) * (k.timesTextbook*textbookBits + k.moreBits) / 8)
}

// Config is a parsed command line.
type Config struct {
	sizes           []int
	kinds           []kind
	rate            float64
	lookups, rounds int
	memoryCap       int64
	json            bool
}

// Parse reads the arguments that follow "filters". If they ask for help, it
// writes that and returns pflag.ErrHelp. Any other error is a mistake in them.
func Parse(args []string, help io.Writer) (c Config, err error) {
	var names []string
	for _, k := range kinds {
		names = append(names, k.Name)
	}
	f := pflag.NewFlagSet("filters", pflag.ContinueOnError)
	f.SortFlags = false
	f.SetOutput(io.Discard)
	f.Usage = func() { _, _ = fmt.Fprintf(help, "%s\n%s", usage, f.FlagUsagesWrapped(80)) }
	sizes := f.String("items", "100k,1M,10M", "`counts` of items, written 2M, 500k or 1e6")
	chosen := f.String("kinds", strings.Join(names, ","), "`names` of what to measure")
	rate := f.String("rate", "1%", "false-positive `rate` to ask for")
	lookups := f.String("lookups", "1M", "`count` of absent items to look up")
	f.IntVar(&c.rounds, "rounds", 1, "rounds to take the median of")
	memoryCap := f.String("memory-cap", "1GiB", "skip whatever may need over this `size`")
	f.BoolVar(&c.json, "json", false, "print the results as JSON")
	switch err := f.Parse(args); {
	case err != nil:
		return c, err
	case f.NArg() > 0:
		return c, fmt.Errorf("unexpected argument %q", f.Arg(0))
	case c.rounds < 1:
		return c, fmt.Errorf("--rounds %d: want 1 or more", c.rounds)
	}
	var ok bool
	if c.rate, ok = amount.Share(*rate); !ok || c.rate < 1e-9 || c.rate > 0.5 {
		return c, fmt.Errorf("--rate %q: want 1e-9 to 50%%", *rate)
	}
	for size := range strings.SplitSeq(*sizes, ",") {
		items, err := parseCount("items", size)
		if err != nil {
			return c, err
		}
		c.sizes = append(c.sizes, items)
	}
	for name := range strings.SplitSeq(*chosen, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			return c, fmt.Errorf("--kinds %q: want some of %s", name, strings.Join(names, ", "))
		}
		c.kinds = append(c.kinds, kinds[i])
	}
	if c.memoryCap, ok = amount.Size(*memoryCap, 0, math.MaxInt); !ok {
		return c, fmt.Errorf("--memory-cap %q: want a size such as 4GiB", *memoryCap)
	}
	c.lookups, err = parseCount("lookups", *lookups)
	return c, err
}

func parseCount(flag, text string) (int, error) {
	n, ok := amount.Count(text, 1, 2e9)
	if !ok {
		return 0, fmt.Errorf("--%s %q: want a whole number from 1 to 2G", flag, text)
	}
	return int(n), nil
}
