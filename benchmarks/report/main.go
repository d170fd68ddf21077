// Command report prints saved benchmark results as Markdown, and draws their chart.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/siftkv/siftkv/benchmarks/internal/result"
)

var headline = []string{"absent", "present", "small-cache", "device", "device-many", "seek", "scan", "load", "put", "put-sync"}

func main() {
	chartPath := pflag.String("chart", "", "SVG `file` for a chart of Sift against the best LSM peer")
	works := pflag.StringSlice("works", headline, "works to chart")
	keys := pflag.Int("keys", 2_000_000, "key count to chart")
	valueSize := pflag.Int("value-size", 100, "value size to chart")
	summary := pflag.Bool("summary", false, "print one table of Sift's figures and ratios for all datasets")
	pflag.Parse()

	results, err := readAll(pflag.Args())
	if err == nil && *chartPath != "" {
		err = chart{*works, *keys, *valueSize}.save(results, *chartPath)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "report:", err)
		os.Exit(1)
	}
	format := result.Markdown
	if *summary {
		format = result.Summary
	}
	fmt.Print(format(results))
}

func readAll(paths []string) ([]result.Result, error) {
	if len(paths) == 0 {
		return nil, errors.New("name one or more JSON files of results; the median of repeated runs counts")
	}
	var results []result.Result
	for _, path := range paths {
		run, err := result.Read(path)
		if err != nil {
			return nil, err
		}
		results = append(results, run.Results...)
	}
	return results, nil
}
