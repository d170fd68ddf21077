package ctl

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/siftkv/siftkv/cmd/internal/amount"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

func (a *app) hexFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.hex, "hex", false, "read and print keys in hexadecimal")
}

func (a *app) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.json, "json", false, "write JSON")
}

// ttlFlag adds --ttl. The function that it returns gives the expiry of a key that is
// written now, or the zero time without the flag.
func ttlFlag(cmd *cobra.Command, usage string) func() time.Time {
	var ttl time.Duration
	cmd.Flags().Func("ttl", usage, func(text string) (err error) {
		ttl, err = time.ParseDuration(text)
		if err != nil || ttl < time.Millisecond {
			return errors.New("want a duration of at least 1ms, such as 90s, 15m or 48h")
		}
		return nil
	})
	return func() time.Time {
		if ttl == 0 {
			return time.Time{}
		}
		return time.Now().Add(ttl)
	}
}

// settingsFlags adds the options that a store remembers.
func (a *app) settingsFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.TextVar(&a.options.Filter, "filter", filterblock.Policy{}, "set the store's filter `POLICY`: bloom:BITS, ribbon:BITS or none; add :prefix-only to filter prefixes but not keys")
	f.TextVar(&a.options.Prefix, "prefix-filter", filterblock.PrefixRule{}, "set the store's prefix filter `RULE`: fixed:LENGTH, delimited:0xBYTE:COUNT or none")
	f.TextVar(&a.options.Compaction, "compaction", a.options.Compaction, "set the store's compaction `STYLE`: leveled or tiered")
	f.TextVar(&a.options.Compression, "compression", a.options.Compression, "set the store's `COMPRESSION`: snappy, zstd or none")
	f.Func("memtable-size", "set the store's memtable `SIZE`, such as 64KiB", func(text string) error {
		size, ok := amount.Size(text, 1, math.MaxInt64)
		if !ok {
			return errors.New("want a size such as 64KiB or 32MiB")
		}
		a.options.MemtableSize = size
		return nil
	})
}

// parseKey never returns a nil key, since that means "unbounded" in a range.
func (a *app) parseKey(arg string) ([]byte, error) {
	if !a.hex {
		return append([]byte{}, arg...), nil
	}
	key, err := hex.AppendDecode([]byte{}, []byte(arg))
	if err != nil {
		return nil, fmt.Errorf("the key %q is not pairs of hexadecimal digits", arg)
	}
	return key, nil
}

// rangeFlags adds the flags that choose a range. The function that it returns
// gives the range once the flags are parsed.
func (a *app) rangeFlags(cmd *cobra.Command) func() (kv.Range, error) {
	f := cmd.Flags()
	f.Var(new(singleValue), "prefix", "only keys that start with `KEY`")
	f.Var(new(singleValue), "start", "only keys from `KEY` on")
	f.Var(new(singleValue), "end", "only keys before `KEY`")
	a.hexFlag(cmd)
	return func() (kv.Range, error) {
		prefix, prefixErr := a.keyFlag(cmd, "prefix")
		start, startErr := a.keyFlag(cmd, "start")
		end, endErr := a.keyFlag(cmd, "end")
		r := kv.Prefix(prefix)
		if string(start) > string(r.Start) {
			r.Start = start
		}
		if end != nil && (r.End == nil || string(end) < string(r.End)) {
			r.End = end
		}
		return r, errors.Join(prefixErr, startErr, endErr)
	}
}

// singleValue is a flag's text. Giving the flag twice is an error, because someone who
// names two prefixes does not mean only the second.
type singleValue struct {
	text  string
	isSet bool
}

func (v *singleValue) Set(text string) error {
	if v.isSet {
		return errors.New("the flag can be given only once")
	}
	*v = singleValue{text, true}
	return nil
}

func (v *singleValue) String() string { return v.text }
func (v *singleValue) Type() string   { return "string" }

// keyFlag returns the key in a flag, or nil if the flag was not given.
func (a *app) keyFlag(cmd *cobra.Command, name string) ([]byte, error) {
	flag := cmd.Flags().Lookup(name)
	if !flag.Changed {
		return nil, nil
	}
	return a.parseKey(flag.Value.String())
}
