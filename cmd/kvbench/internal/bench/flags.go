package bench

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/siftkv/siftkv/cmd/internal/cmdline"
	"github.com/siftkv/siftkv/filterblock"
)

const maxCount = 1e9

// conflicts lists, for a flag, the other flags that have no effect when it is set.
var conflicts = []struct {
	flag   string
	others []string
}{
	{"db", []string{"keys", "count", "key-size", "value-size", "filter", "bits", "dir"}},
	{"keys", []string{"count", "key-size"}},
	{"lookups", []string{"ops", "absent", "distribution"}},
}

// flagSet is the flags of one command.
type flagSet struct{ *pflag.FlagSet }

func newFlagSet(command, usage string, help io.Writer) flagSet {
	f := pflag.NewFlagSet(command, pflag.ContinueOnError)
	f.SortFlags = false
	f.SetOutput(io.Discard)
	f.Usage = func() {
		const noise = "[=true|false]" // pflag prints this after a boolean flag
		flags := strings.ReplaceAll(f.FlagUsagesWrapped(80), noise, strings.Repeat(" ", len(noise)))
		_, _ = fmt.Fprintf(help, "%s\n%s\nCounts may be written 2M, 500k or 1e6, and sizes 100, 4KiB or 64MB.\n", usage, flags)
	}
	return flagSet{f}
}

func (f flagSet) add(name, initial string, v *value, help string) {
	if initial != "" {
		_ = v.Set(initial) // the defaults are valid
	}
	f.Var(v, name, help)
}

// addData adds the flags that say what to build and where.
func (f flagSet) addData(c *config, keys string) {
	f.add("keys", "", path(&c.KeyFile, "file"), "store the keys in this file, one per line")
	f.add("count", keys, count(&c.Keys, 2, maxCount), "number of keys to generate")
	f.add("key-size", "16", size(&c.KeySize, 1, maxKeyBytes), "key size in bytes")
	f.add("value-size", "100", size(&c.ValueSize, 0, 16<<20), "value size in bytes")
	f.add("seed", "1", integer(&c.Seed), "random seed for the data and the lookups")
	f.add("dir", "", path(&c.dir, "directory"), "new or empty directory to build in")
}

func (f flagSet) addOutput(o *output) {
	f.BoolVar(&o.json, "json", false, "print the results as JSON")
	f.add("html", "", path(&o.html, "file"), "also write an HTML report with charts")
}

// parse writes the help, and returns pflag.ErrHelp, if help is asked for.
func (f flagSet) parse(args []string) error {
	err := cmdline.Parse(f.FlagSet, args)
	bad, isBadValue := errors.AsType[*pflag.InvalidValueError](err)
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return err
	case isBadValue:
		return usagef("--%s %q: %w", bad.GetFlag().Name, bad.GetValue(), bad.Unwrap())
	case isUnknown && f.Name() == "sweep" && unknown.GetSpecifiedName() == "db":
		return usagef("sweep has no --db; list the store's keys with 'kvctl scan DIR --keys-only > FILE', and use --keys FILE")
	case err != nil:
		return usagef("%w (see --help)", err)
	case f.NArg() > 0 && (f.Arg(0) == "sweep" || f.Arg(0) == "filters"):
		return usagef("%s must come before the flags", f.Arg(0))
	case f.NArg() > 0:
		return usagef("unexpected argument %q (see --help)", f.Arg(0))
	}
	for _, c := range conflicts {
		for _, other := range c.others {
			if f.Changed(c.flag) && f.Changed(other) {
				return usagef("--%s has no effect with --%s; leave one out", other, c.flag)
			}
		}
	}
	return nil
}

// check refuses settings that would otherwise fail only after work has been done.
func (c *config) check() error {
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

func bits(to *float64) *value {
	return number(to, filterblock.MinBitsPerKey, filterblock.MaxBitsPerKey)
}
