package ctl

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/siftkv/siftkv/cmd/internal/amount"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

func (a *app) hexFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.hex, "hex", false, "take and show keys in hexadecimal")
}

func (a *app) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.json, "json", false, "write JSON")
}

// settingsFlags adds the options that a store remembers.
func (a *app) settingsFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.TextVar(&a.options.Filter, "filter", filterblock.Policy{}, "the filter `POLICY` from now on: bloom:BITS, ribbon:BITS or none")
	f.TextVar(&a.options.Prefix, "prefix-filter", filterblock.PrefixRule{}, "the prefix `RULE` from now on: fixed:LENGTH, delimited:0xBYTE:COUNT or none")
	f.Func("memtable-size", "the memtable's `SIZE` from now on, such as 64KiB", func(text string) error {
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

// rangeFlags adds the flags that choose a range, and returns their reader.
func (a *app) rangeFlags(cmd *cobra.Command) func() (kv.Range, error) {
	f := cmd.Flags()
	f.String("prefix", "", "only keys that start with `KEY`")
	f.String("start", "", "only keys from `KEY` on")
	f.String("end", "", "only keys before `KEY`")
	a.hexFlag(cmd)
	return func() (r kv.Range, err error) {
		bound := func(name string) []byte {
			if !f.Changed(name) {
				return nil
			}
			key, bad := a.parseKey(f.Lookup(name).Value.String())
			err = errors.Join(err, bad)
			return key
		}
		r = kv.Prefix(bound("prefix"))
		if start := bound("start"); string(start) > string(r.Start) {
			r.Start = start
		}
		if end := bound("end"); end != nil && (r.End == nil || string(end) < string(r.End)) {
			r.End = end
		}
		return r, err
	}
}
