package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
	"github.com/siftkv/siftkv/benchmarks/internal/result"
	"github.com/siftkv/siftkv/benchmarks/internal/work"
)

// maxDatasetBytes leaves 20 million values of 4 KiB out of the full matrix.
const maxDatasetBytes = 16 << 30

// plan is what the command line asks for.
type plan struct {
	jobs          []task
	dir, jsonPath string
}

func parseFlags(args []string) (p plan, err error) {
	var job work.Job
	flags := pflag.NewFlagSet("benchmarks", pflag.ContinueOnError)
	flags.SortFlags = false
	engines := flags.StringSlice("engines", engine.DefaultNames(), "engines to run; \"all\" adds their variants")
	builds := flags.StringArray("build", nil, "also time Sift in another build of this program, given as `name=path`; may be repeated")
	workNames := flags.StringSlice("works", []string{work.Standard}, "works, groups or suites to run; the suites are standard, stress, features and all")
	shapes := flags.StringSlice("shapes", dataset.Shapes, "key shapes")
	counts := flags.IntSlice("keys", []int{2_000_000}, "key counts")
	valueSizes := flags.IntSlice("value-sizes", []int{100}, "value sizes in bytes; datasets above 16 GiB are left out")
	flags.IntVar(&job.Rounds, "rounds", 5, "timed rounds, of which the median counts")
	flags.DurationVar(&job.RoundTime, "round-time", 100*time.Millisecond, "length of a round")
	flags.StringVar(&p.dir, "dir", os.TempDir(), "existing `directory` under which stores are made and removed")
	flags.StringVar(&job.CorpusDir, "corpus", "", "`directory` of text and JSON files for the works text and json (default: Go's own)")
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
	works, err := work.Select(*workNames)
	if err != nil {
		return p, err
	}
	// Another build may group its works differently, so each one is named.
	for _, w := range works {
		job.Works = append(job.Works, w.Name)
	}
	tasks, err := tasksFor(job, *engines, *builds)
	if err != nil {
		return p, err
	}
	sets, err := datasets(*shapes, *counts, *valueSizes)
	if err != nil {
		return p, err
	}
	for _, set := range sets {
		for _, t := range tasks {
			t.Dataset = set
			p.jobs = append(p.jobs, t)
		}
	}
	if len(p.jobs) == 0 {
		return p, errors.New("nothing to run: name an engine, and a dataset of at most 16 GiB")
	}
	p.dir, err = realPath(p.dir)
	if err != nil || job.ProfileDir == "" {
		return p, err
	}
	for _, t := range tasks {
		if err := os.MkdirAll(t.ProfileDir, 0o755); err != nil {
			return p, err
		}
	}
	return p, nil
}

// realPath returns the absolute path without links, by which the kernel lists
// mapped files. filepath.Abs would remove "link/.." before the link is followed.
func realPath(path string) (string, error) {
	if !filepath.IsAbs(path) {
		workingDir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = workingDir + "/" + path
	}
	return filepath.EvalSymlinks(path)
}

// tasksFor returns a task for each other build and for each engine.
// The builds come first, so that their turns are next to Sift's.
func tasksFor(job work.Job, engines, builds []string) ([]task, error) {
	var tasks []task
	for _, build := range builds {
		name, path, _ := strings.Cut(build, "=")
		if name == "" || path == "" {
			return nil, fmt.Errorf("--build %q: want name=path", build)
		}
		program, err := exec.LookPath(path)
		if err != nil {
			return nil, fmt.Errorf("--build: %w", err)
		}
		t := task{Job: job, program: program, column: result.BuildPrefix + name}
		if slices.ContainsFunc(tasks, func(other task) bool { return other.column == t.column }) {
			return nil, fmt.Errorf("--build: the name %q is used twice", name)
		}
		t.Engine = engine.Sift
		if t.ProfileDir != "" {
			t.ProfileDir += "/" + name
		}
		tasks = append(tasks, t)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if slices.Equal(engines, []string{"all"}) {
		engines = engine.Names()
	}
	for _, name := range engines {
		if _, err := engine.Named(name); err != nil {
			return nil, err
		}
		job.Engine = name
		tasks = append(tasks, task{Job: job, program: self})
	}
	return tasks, nil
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
	fmt.Printf("Times Sift beside its peers and prints Markdown tables.\n\n%s\nWorks, with their suites and groups:\n", flags.FlagUsages())
	for _, w := range work.All {
		fmt.Printf("  %-18s %-8s %-12s %s\n", w.Name, w.Suite(), w.Group, w.Title)
	}
}
