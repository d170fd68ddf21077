package bench

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/siftkv/siftkv/cmd/internal/amount"
	"github.com/siftkv/siftkv/internal/filterbench"
)

const filtersUsage = `kvbench filters fills each kind of filter, and a Go map, with 16-byte items. It
reports the time to add and to look up an item, the memory per item, and the
measured false-positive rate.

Usage: kvbench filters [flags]
`

const maxItems = 2e9 // fits an int on every platform

// filtersConfig is the command line of kvbench filters.
type filtersConfig struct {
	itemCounts []int64
	kinds      []setKind
	rate       float64
	lookups    int64
	rounds     int64
	memoryCap  int64
	json       bool
}

// filtersReport is the result of kvbench filters.
type filtersReport struct {
	MemoryCap int64                `json:"memory_cap_bytes"`
	Results   []filterbench.Result `json:"results"`
	Skipped   []skippedKind        `json:"skipped"`
}

// skippedKind is a kind that would have exceeded the memory cap at one item count.
type skippedKind struct {
	Kind  string `json:"kind"`
	Items int64  `json:"items"`
	Bytes int64  `json:"estimated_bytes"`
}

func runFilters(args []string, stdout io.Writer, _ *progress) error {
	var c filtersConfig
	itemCount := func(to *int64) *value { return count(to, 1, maxItems) }
	f := newFlagSet("filters", filtersUsage, stdout)
	f.add("items", "100k,1M,10M", list(&c.itemCounts, itemCount), "numbers of items to add")
	f.add("kinds", strings.Join(setKindNames(), ","), list(&c.kinds, setKindByName), "kinds to measure")
	f.add("rate", "1%", falsePositiveRate(&c.rate), "false-positive rate to ask for")
	f.add("lookups", "1M", itemCount(&c.lookups), "number of absent items to look up")
	f.add("rounds", "1", itemCount(&c.rounds), "number of rounds to take the median of")
	f.add("memory-cap", "1GiB", size(&c.memoryCap, 0, math.MaxInt), "skip any kind that may need more memory than this")
	f.BoolVar(&c.json, "json", false, "print the results as JSON")
	if err := f.parse(args); err != nil {
		return err
	}
	return c.run(stdout)
}

// run prints the rows for each item count as soon as they are measured, or JSON at the end.
func (c *filtersConfig) run(stdout io.Writer) error {
	all := filtersReport{MemoryCap: c.memoryCap, Results: []filterbench.Result{}, Skipped: []skippedKind{}}
	heading := filterbench.Heading
	for _, items := range c.itemCounts {
		subjects, skipped := c.withinMemoryCap(items)
		plan := filterbench.Plan{Items: int(items), Rate: c.rate, Lookups: int(c.lookups), Rounds: int(c.rounds)}
		results, err := filterbench.Measure(subjects, plan)
		if err != nil {
			return err
		}
		all.Results = append(all.Results, results...)
		all.Skipped = append(all.Skipped, skipped...)
		if c.json {
			continue
		}
		text := heading + filterbench.Rows(results)
		for _, s := range skipped {
			text += fmt.Sprintf("%13s  %-15s skipped: about %s, over --memory-cap %s\n",
				humanize.Comma(items), s.Kind, byteSize(s.Bytes), byteSize(c.memoryCap))
		}
		if _, err := io.WriteString(stdout, text); err != nil {
			return err
		}
		heading = "\n"
	}
	if c.json {
		return writeJSON(stdout, all)
	}
	return nil
}

// withinMemoryCap divides the kinds into those that fit in the memory cap and those that may not.
func (c *filtersConfig) withinMemoryCap(items int64) (subjects []filterbench.Subject, skipped []skippedKind) {
	for _, k := range c.kinds {
		if bytes := k.estimateBytes(items, c.rate); bytes > c.memoryCap {
			skipped = append(skipped, skippedKind{k.Name, items, bytes})
		} else {
			subjects = append(subjects, k.Subject)
		}
	}
	return subjects, skipped
}

func setKindNames() (names []string) {
	for _, k := range setKinds {
		names = append(names, k.Name)
	}
	return names
}

func setKindByName(to *setKind) *value {
	names := setKindNames()
	return &value{kind: "name", want: "one of " + strings.Join(names, ", "), parse: func(s string) bool {
		i := slices.Index(names, s)
		if i >= 0 {
			*to = setKinds[i]
		}
		return i >= 0
	}}
}

func falsePositiveRate(to *float64) *value {
	return &value{kind: "rate", want: "a rate from 1e-9 to 50%", parse: func(s string) (ok bool) {
		*to, ok = amount.Share(s)
		return ok && *to >= 1e-9 && *to <= 0.5
	}}
}
