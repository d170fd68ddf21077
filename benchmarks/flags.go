package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
	"github.com/siftkv/siftkv/benchmarks/internal/work"
)

// maxDatasetBytes leaves 20 million values of 4 KiB out of the full matrix.
const maxDatasetBytes = 16 << 30

// plan is what the command line asks for.
type plan struct {
	jobs          []work.Job
	dir, jsonPath string
}

func parseFlags(args []string) (p plan, err error) {
	var job work.Job
	flags := pflag.NewFlagSet("benchmarks", pflag.ContinueOnError)
	flags.SortFlags = false
	engines := flags.StringSlice("engines", engine.Names(), "engines to run")
	flags.StringSliceVar(&job.Works, "works", nil, "works or groups of works to run (default all)")
	shapes := flags.StringSlice("shapes", dataset.Shapes, "key shapes")
	counts := flags.IntSlice("keys", []int{2_000_000}, "key counts")
	valueSizes := flags.IntSlice("value-sizes", []int{100}, "value sizes in bytes; datasets above 16 GiB are left out")
	flags.IntVar(&job.Rounds, "rounds", 5, "timed rounds, of which the median counts")
	flags.DurationVar(&job.RoundTime, "round-time", 100*time.Millisecond, "length of a round")
	flags.StringVar(&p.dir, "dir", os.TempDir(), "existing `directory` under which stores are made and removed")
	flags.StringVar(&p.jsonPath, "json", "", "`file` for the results")
	flags.StringVar(&job.ProfileDir, "cpuprofile", "", "`directory` for a CPU profile of each engine's timed works")
	flags.Usage = func() { printUsage(flags) }
	if err := flags.Parse(args); err != nil {
		return p, err
	}
	if flags.NArg() > 0 {
		return p, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if job.Rounds < 1 || job.RoundTime <= 0 {
		return p, errors.New("--rounds and --round-time must be positive")
	}
	if _, err := work.Select(job.Works); err != nil {
		return p, err
	}
	sets, err := datasets(*shapes, *counts, *valueSizes)
	if err != nil {
		return p, err
	}
	for _, job.Dataset = range sets {
		for _, job.Engine = range *engines {
			if _, err := engine.Named(job.Engine); err != nil {
				return p, err
			}
			p.jobs = append(p.jobs, job)
		}
	}
	if len(p.jobs) == 0 {
		return p, errors.New("nothing to run: name an engine, and a dataset of at most 16 GiB")
	}
	// The kernel lists mapped files by their real paths.
	if p.dir, err = filepath.Abs(p.dir); err != nil {
		return p, err
	}
	if p.dir, err = filepath.EvalSymlinks(p.dir); err != nil || job.ProfileDir == "" {
		return p, err
	}
	return p, os.MkdirAll(job.ProfileDir, 0o755)
}

func datasets(shapes []string, counts, valueSizes []int) ([]dataset.Set, error) {
	var sets []dataset.Set
	for _, valueSize := range valueSizes {
		for _, count := range counts {
			for _, shape := range shapes {
				set := dataset.Set{Shape: shape, Keys: count, ValueSize: valueSize}
				if err := set.Validate(); err != nil {
					return nil, err
				}
				if set.Bytes() <= maxDatasetBytes {
					sets = append(sets, set)
				}
			}
		}
	}
	return sets, nil
}

func printUsage(flags *pflag.FlagSet) {
	fmt.Printf("Times Sift beside its peers and prints Markdown tables.\n\n%s\nWorks, with their groups:\n", flags.FlagUsages())
	for _, w := range work.All {
		fmt.Printf("  %-14s %-7s %s\n", w.Name, w.Group, w.Title)
	}
}
