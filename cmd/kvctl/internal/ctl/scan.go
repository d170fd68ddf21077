package ctl

import (
	"encoding/hex"
	"errors"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/rows"
	"github.com/siftkv/siftkv/kv"
)

// scanOptions choose the entries that scan and export print.
type scanOptions struct {
	bounds            func() (kv.Range, error)
	reverse, keysOnly bool
	omitsExpiry       bool // the format has no place for one
	limit             uint64
}

func (a *app) scanCommand() *cobra.Command {
	var s scanOptions
	var cmd *cobra.Command
	cmd = command("scan DIR", "List keys and values in order, separated by a tab", 1, 1, func(args []string) error {
		if !cmd.Flags().Changed("limit") {
			s.limit = math.MaxUint64
		}
		s.omitsExpiry = !a.json && !s.keysOnly
		return a.list(args[0], s, a.lineFormat(s.keysOnly))
	})
	s.bounds = a.rangeFlags(cmd)
	cmd.Flags().BoolVar(&s.reverse, "reverse", false, "list in descending order")
	cmd.Flags().BoolVar(&s.keysOnly, "keys-only", false, "omit the values")
	cmd.Flags().Uint64Var(&s.limit, "limit", 0, "stop after `N` keys")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) exportCommand() *cobra.Command {
	s := scanOptions{limit: math.MaxUint64}
	cmd := command("export DIR", "Print the store as JSON Lines that import reads back exactly", 1, 1, func(args []string) error {
		return a.list(args[0], s, rows.AppendJSON)
	})
	s.bounds = a.rangeFlags(cmd)
	return cmd
}

func (a *app) lineFormat(keysOnly bool) lineFormat {
	switch {
	case a.json && keysOnly:
		return func(dst, key, _ []byte, expires time.Time) []byte { return rows.AppendKeyJSON(dst, key, expires) }
	case a.json:
		return rows.AppendJSON
	}
	return func(dst, key, value []byte, _ time.Time) []byte {
		if a.hex {
			dst = hex.AppendEncode(dst, key)
		} else {
			dst = a.appendCell(dst, key)
		}
		if !keysOnly {
			dst = a.appendCell(append(dst, '\t'), value)
		}
		return append(dst, '\n')
	}
}

func (a *app) list(dir string, s scanOptions, format lineFormat) error {
	bounds, err := s.bounds()
	if err != nil {
		return err
	}
	return a.withReader(dir, func(db *kv.DB) error {
		it := db.NewIterator(bounds)
		out := newPrinter(a.stdout, format)
		move := it.Next
		if s.reverse {
			move = it.Prev
		}
		var expiring int64
		for n := uint64(0); n < s.limit && move(); n++ {
			var value []byte
			if !s.keysOnly {
				value = it.Value()
			}
			expires := it.Expiry()
			// A large value is read only on request, and that can fail.
			if it.Err() != nil || !out.add(it.Key(), value, expires) {
				break
			}
			if !expires.IsZero() {
				expiring++
			}
		}
		err := errors.Join(out.close(), it.Close())
		if err == nil && s.omitsExpiry && expiring > 0 {
			a.logf("%s will expire; --json and export give the times", count(expiring, "key"))
		}
		return err
	})
}
