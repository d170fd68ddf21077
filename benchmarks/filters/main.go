// Command filters times Sift's filters beside other Go libraries, and checks
// their rates and sizes against what was asked for.
package main

import (
	"fmt"
	"io"
	"math"
	"os"

	"github.com/bits-and-blooms/bloom/v3"
	cuckoo "github.com/panmari/cuckoofilter"
	"github.com/spf13/pflag"

	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/internal/filterbench"
)

// panmariRate is what panmari's fixed 16-bit fingerprints give when it is full.
const panmariRate = 8.0 / (1 << 16)

var (
	siftBloom     = filterbench.OneByOne("bloom", filter.NewBloom, (*filter.Bloom).Add, (*filter.Bloom).MayContain)
	siftUnshared  = filterbench.OneByOne("bloom-unshared", filter.NewBloom, (*filter.Bloom).AddUnshared, (*filter.Bloom).MayContain)
	siftBatch     = filterbench.Batched("bloom-batch", filter.NewBloom, (*filter.Bloom).AddMany, (*filter.Bloom).MayContainMany)
	siftScalable  = filterbench.OneByOne("scalable", newScalable, (*filter.Scalable).Add, (*filter.Scalable).MayContain)
	siftCuckoo    = filterbench.OneByOne("cuckoo", filter.NewCuckoo, (*filter.Cuckoo).Add, (*filter.Cuckoo).MayContain)
	bitsAndBlooms = filterbench.OneByOne("bits-and-blooms", newBitsAndBlooms, (*bloom.BloomFilter).Add, (*bloom.BloomFilter).Test)
	panmari       = filterbench.OneByOne("panmari", newPanmari, (*cuckoo.Filter).Insert, (*cuckoo.Filter).Lookup)
)

// newScalable ends with four full layers, as in "kvbench filters".
func newScalable(items int, rate float64) (*filter.Scalable, error) {
	return filter.NewScalable(items/15+1, rate)
}

func newBitsAndBlooms(items int, rate float64) (*bloom.BloomFilter, error) {
	return bloom.NewWithEstimates(uint(items), rate), nil
}

func newPanmari(items int, _ float64) (*cuckoo.Filter, error) {
	return cuckoo.NewFilter(uint(items)), nil
}

func main() {
	sizes := pflag.IntSlice("items", []int{1_000_000, 20_000_000}, "numbers of items")
	rounds := pflag.Int("rounds", 5, "rounds to take the median of")
	rates := pflag.Float64Slice("rates", nil, "check these false-positive rates and the sizes, and time nothing")
	pflag.Parse()
	for _, items := range *sizes {
		var err error
		switch {
		case items < 1 || *rounds < 1 || pflag.NArg() > 0:
			err = fmt.Errorf("usage: filters [flags], with numbers of 1 or more\n%s", pflag.CommandLine.FlagUsages())
		case len(*rates) > 0:
			err = printRates(os.Stdout, items, *rates)
		default:
			err = printSpeeds(os.Stdout, items, *rounds)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "filters:", err)
			os.Exit(1)
		}
	}
}

func printSpeeds(w io.Writer, items, rounds int) error {
	plan := filterbench.Plan{Items: items, Rate: 0.01, Lookups: min(4*items, 4_000_000), Rounds: rounds}
	blooms, err := filterbench.Measure([]filterbench.Subject{siftBloom, siftUnshared, siftBatch, bitsAndBlooms}, plan)
	if err != nil {
		return err
	}
	plan.Rate = panmariRate
	cuckoos, err := filterbench.Measure([]filterbench.Subject{siftCuckoo, panmari}, plan)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, filterbench.Heading+filterbench.Rows(blooms)+filterbench.Rows(cuckoos)+"\n")
	return err
}

func printRates(w io.Writer, items int, rates []float64) error {
	// Counting is left out: it has the same false positives as Bloom.
	subjects := []filterbench.Subject{siftBatch, siftScalable, siftCuckoo}
	for _, rate := range rates {
		// Enough lookups for 100 false positives, or for far more where that is quick.
		lookups := int(max(100/rate, min(20_000/rate, 10_000_000)))
		results, err := filterbench.Measure(subjects, filterbench.Plan{Items: items, Rate: rate, Lookups: lookups, Rounds: 1})
		if err != nil {
			return err
		}
		textbookBits := filterbench.TextbookBits(rate)
		for _, r := range results {
			const row = "%-12s %9d items  asked %-6g  measured %.3f ± %.3f of that  %6.2f bits per item, %.3f of a textbook Bloom filter\n"
			sigma := math.Sqrt(r.MeasuredRate / float64(lookups))
			bits := 8 * r.BytesPerItem
			if _, err := fmt.Fprintf(w, row, r.Kind, items, rate, r.MeasuredRate/rate, sigma/rate, bits, bits/textbookBits); err != nil {
				return err
			}
		}
	}
	return nil
}
