package bench

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/siftkv/siftkv/filterblock"
)

const usage = `kvbench builds a store, runs the same lookups with its filters off and on, and
shows how many disk reads the filters avoid. Then it removes the store.

Usage: kvbench [flags]

%s
Counts may be written 2M, 500k or 1e6, and sizes 100, 4KiB or 64MB.
`

const (
	maxCount       = 1e9
	defaultLookups = 1_000_000
	coldLookups    = 40_000
	// With large entries, the default is only as many lookups as fetch this much.
	defaultLookupBytes = 2 << 30
)

// config is the command line. Its exported fields go into the report.
type config struct {
	Keys         int64   `json:"keys"`
	KeySize      int64   `json:"key_size"`
	ValueSize    int64   `json:"value_size"`
	Lookups      int64   `json:"lookups"`
	AbsentShare  float64 `json:"absent_share"`
	Distribution string  `json:"distribution"`
	Filter       string  `json:"filter"`
	BitsPerKey   float64 `json:"bits_per_key"`
	CacheSize    int64   `json:"cache_size"`
	Threads      int64   `json:"threads"`
	Seed         int64   `json:"seed"`
	Cold         bool    `json:"cold"`

	dir  string
	json bool
}

// parseFlags writes to help, and returns pflag.ErrHelp, if help is asked for.
func parseFlags(args []string, help io.Writer) (*config, error) {
	c := &config{}
	f := pflag.NewFlagSet("kvbench", pflag.ContinueOnError)
	f.SortFlags = false
	f.SetOutput(io.Discard)
	f.Usage = func() { _, _ = fmt.Fprintf(help, usage, f.FlagUsagesWrapped(80)) }
	add := func(name, initial string, v *value, help string) {
		if initial != "" {
			_ = v.Set(initial) // the defaults are valid
		}
		f.VarP(v, name, "", help)
	}
	add("count", "2M", count(&c.Keys, 2, maxCount), "keys in the store")
	add("key-size", "16", size(&c.KeySize, 1, 64<<10), "bytes in a key")
	add("value-size", "100", size(&c.ValueSize, 0, 16<<20), "bytes in a value")
	add("lookups", "", count(&c.Lookups, 1, maxCount), "lookups to run (default 1M; 40k with --cold)")
	add("absent", "50%", share(&c.AbsentShare), "lookups that are for absent keys")
	add("distribution", "uniform", choice(&c.Distribution, "uniform", "zipfian"), "uniform or zipfian keys")
	add("filter", "bloom", choice(&c.Filter, "bloom", "ribbon"), "bloom or ribbon")
	add("bits", "10", number(&c.BitsPerKey, filterblock.MinBitsPerKey, filterblock.MaxBitsPerKey), "filter bits a key, on average")
	add("cache", "64MiB", size(&c.CacheSize, 0, 1<<40), "block cache; 0 turns it off")
	add("threads", "1", count(&c.Threads, 1, 1024), "threads that share the lookups")
	add("seed", "1", integer(&c.Seed), "picks the data and the lookups")
	f.StringVar(&c.dir, "dir", "", "new or empty `directory` to build the store in")
	f.BoolVar(&c.Cold, "cold", false, "read from the device, not the page cache (Linux)")
	f.BoolVar(&c.json, "json", false, "print the results as JSON")

	if err := f.Parse(args); err != nil {
		if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
			return nil, fmt.Errorf("--%s %q: %w", bad.GetFlag().Name, bad.GetValue(), bad.Unwrap())
		}
		return nil, fmt.Errorf("%w (see --help)", err)
	}
	switch need := len(strconv.FormatInt(2*(c.Keys-1), 10)); {
	case f.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q (see --help)", f.Arg(0))
	case f.Changed("dir") && c.dir == "":
		return nil, errors.New("--dir is empty")
	case c.KeySize < int64(need):
		return nil, fmt.Errorf("--key-size %d is too small for %s keys: want at least %d", c.KeySize, humanize.Comma(c.Keys), need)
	}
	lookups := min(defaultLookups, defaultLookupBytes/c.entryBytes())
	if c.Cold {
		lookups = min(lookups, coldLookups)
	}
	c.Lookups = cmp.Or(c.Lookups, lookups)
	return c, nil
}

func (c *config) entryBytes() int64 { return c.KeySize + c.ValueSize }

func (c *config) absentLookups() int64 { return int64(math.Round(c.AbsentShare * float64(c.Lookups))) }

func (c *config) policy() filterblock.Policy {
	if c.Filter == "ribbon" {
		return filterblock.Ribbon(c.BitsPerKey)
	}
	return filterblock.Bloom(c.BitsPerKey)
}
