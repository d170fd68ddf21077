package bench

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/siftkv/siftkv/cmd/internal/cmdline"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

const maxCount = 1e9

// flagSet is the flags of one command.
type flagSet struct {
	*pflag.FlagSet
	conflicts []conflict
}

// conflict lists the flags that have no effect when another is set.
type conflict struct {
	flag   string
	others []string
}

func newFlagSet(command, usage string, help io.Writer) *flagSet {
	f := pflag.NewFlagSet(command, pflag.ContinueOnError)
	f.SortFlags = false
	f.SetOutput(io.Discard)
	f.Usage = func() {
		const noise = "[=true|false]" // pflag prints this after a boolean flag
		flags := strings.ReplaceAll(f.FlagUsagesWrapped(80), noise, strings.Repeat(" ", len(noise)))
		_, _ = fmt.Fprintf(help, "%s\n%s\nCounts may be written 2M, 500k or 1e6, and sizes 100, 4KiB or 64MB.\n", usage, flags)
	}
	return &flagSet{FlagSet: f}
}

func (f *flagSet) add(name, initial string, v *value, help string) {
	if initial != "" {
		_ = v.Set(initial) // the defaults are valid
	}
	f.Var(v, name, help)
}

// exclude makes it an error to give any of others together with flag.
func (f *flagSet) exclude(flag string, others ...string) {
	f.conflicts = append(f.conflicts, conflict{flag, others})
}

// addData adds the flags that say what to build and where, and what to look up.
func (f *flagSet) addData(c *config, keys string) {
	f.add("keys", "", path(&c.KeyFile, "file"), "store the keys in this file, one per line")
	f.add("count", keys, count(&c.Keys, 2, maxCount), "number of keys to generate")
	f.add("key-size", "16", size(&c.KeySize, 1, maxKeyBytes), "key size in bytes")
	f.add("value-size", "100", size(&c.ValueSize, 0, 16<<20), "value size in bytes")
	f.addBuild(c)
	f.add("lookups", "", path(&c.LookupFile, "file"), "replay the lookups in this file, one key per line")
	f.exclude("db", "keys", "count", "key-size", "value-size")
	f.exclude("keys", "count", "key-size")
	f.exclude("lookups", "ops", "absent", "distribution")
}

func (f *flagSet) addBuild(c *config) {
	f.add("seed", "1", integer(&c.Seed), "random seed for the data and the lookups")
	f.add("dir", "", path(&c.dir, "directory"), "new or empty directory to build in")
}

func (f *flagSet) addFilter(c *config) {
	f.add("filter", "bloom", kind(&c.Filter), "kind of filter: bloom or ribbon")
	f.add("bits", "10", bits(&c.BitsPerKey), "filter bits per key, on average")
}

func (f *flagSet) addCold(c *config) {
	f.BoolVar(&c.Cold, "cold", false, "read from the device, not the page cache (Linux)")
}

func (f *flagSet) addOutput(o *output) {
	f.BoolVar(&o.json, "json", false, "print the results as JSON")
	f.add("html", "", path(&o.html, "file"), "also write an HTML report with charts")
}

// parse writes the help, and returns pflag.ErrHelp, if help is asked for.
func (f *flagSet) parse(args []string) error {
	err := cmdline.Parse(f.FlagSet, args)
	bad, isBadValue := errors.AsType[*pflag.InvalidValueError](err)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return err
	case isBadValue:
		return usagef("--%s %q: %w", bad.GetFlag().Name, bad.GetValue(), bad.Unwrap())
	case err != nil:
		return usagef("%w (see --help)", err)
	case f.NArg() > 0 && slices.Contains([]string{"sweep", "filters", "bigtable", "playground"}, f.Arg(0)):
		return usagef("%s must come before the flags", f.Arg(0))
	case f.NArg() > 0:
		return usagef("unexpected argument %q (see --help)", f.Arg(0))
	}
	for _, c := range f.conflicts {
		for _, other := range c.others {
			if f.Changed(c.flag) && f.Changed(other) {
				return usagef("--%s has no effect with --%s; leave one out", other, c.flag)
			}
		}
	}
	return nil
}

// prepare parses and checks the flags, and returns the keys of --lookups, if it is given.
func (c *config) prepare(f *flagSet, args []string, p *progress) (lookups [][]byte, err error) {
	if err := f.parse(args); err != nil {
		return nil, err
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	if c.LookupFile == "" {
		return nil, nil
	}
	return readKeys("--lookups", c.LookupFile, p)
}

// check refuses settings that would otherwise fail only after work has been done.
func (c *config) check() error {
	if c.LookupFile != "" && c.DB == "" && c.KeyFile == "" {
		return usagef("--lookups replays a file against --db or --keys; for a number of lookups, use --ops")
	}
	if need := len(strconv.FormatInt(2*(c.Keys-1), 10)); c.KeySize < int64(need) {
		return usagef("--key-size %d is too small for %s keys: want at least %d", c.KeySize, humanize.Comma(c.Keys), need)
	}
	return c.checkPage(c.DB)
}

func kind(to *filterblock.Kind) *value {
	v := choice(to, filterblock.KindBloom, filterblock.KindRibbon)
	v.want += "; the bits go in --bits"
	return v
}

func compactionStyle(to *kv.Compaction) *value {
	return &value{kind: "name", want: "leveled or tiered", parse: func(s string) bool {
		return s != "" && to.UnmarshalText([]byte(s)) == nil
	}}
}

func bits(to *float64) *value {
	return number(to, filterblock.MinBitsPerKey, filterblock.MaxBitsPerKey)
}
