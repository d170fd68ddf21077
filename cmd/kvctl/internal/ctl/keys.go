package ctl

import (
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/rows"
	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv"
)

func (a *app) putCommand() *cobra.Command {
	var expiry func() time.Time
	cmd := command("put DIR KEY VALUE", "Set a key's value; a VALUE of - is standard input", 3, 3, func(args []string) error {
		key, err := a.parseKey(args[1])
		value := []byte(args[2])
		if err == nil && args[2] == "-" {
			value, err = io.ReadAll(io.LimitReader(a.stdin, kv.MaxValueSize+1))
		}
		if err != nil {
			return err
		}
		// The store would refuse these too, but only after it had been created.
		if len(key) > kv.MaxKeySize || len(value) > kv.MaxValueSize {
			return errors.New("too large: a key may have 64 KiB, and a value 256 MiB")
		}
		return a.withWriter(args[0], func(db *kv.DB) error { return db.PutUntil(key, value, expiry()) })
	})
	expiry = ttlFlag(cmd, "make the key expire after this `DURATION`, such as 90s or 48h")
	a.hexFlag(cmd)
	a.settingsFlags(cmd)
	return cmd
}

func (a *app) getCommand() *cobra.Command {
	var raw bool
	cmd := command("get DIR KEY", "Print a key's value", 2, 2, func(args []string) error {
		key, err := a.parseKey(args[1])
		if err != nil {
			return err
		}
		return a.withReader(args[0], func(db *kv.DB) error {
			value, expires, err := db.AppendValueAndExpiry(nil, key)
			switch {
			case err != nil:
				return fmt.Errorf("%s: %w", a.quote(key), err)
			case a.json:
				value = rows.AppendJSON(nil, key, value, expires)
			case !raw:
				value = append(value, '\n')
			}
			_, err = a.stdout.Write(value)
			return err
		})
	})
	cmd.Flags().BoolVar(&raw, "raw", false, "do not add a newline")
	a.hexFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) deleteCommand() *cobra.Command {
	var bounds func() (kv.Range, error)
	var cmd *cobra.Command
	cmd = command("delete DIR [KEY...]", "Delete keys, whether or not they exist, or a range of keys", 1, math.MaxInt, func(args []string) error {
		isRange := false
		for _, name := range []string{"prefix", "start", "end"} {
			flag := cmd.Flags().Lookup(name)
			// A shell variable that is not set must not widen the range to the whole store.
			if flag.Changed && flag.Value.String() == "" {
				return fmt.Errorf("nothing was deleted: --%s is empty", name)
			}
			isRange = isRange || flag.Changed
		}
		if isRange == (len(args) > 1) {
			return errors.New("usage: kvctl delete DIR KEY..., or kvctl delete DIR with --prefix, --start or --end")
		}
		if !isRange {
			return a.deleteKeys(args[0], args[1:])
		}
		r, err := bounds()
		if err != nil {
			return err
		}
		return a.deleteRange(args[0], r)
	})
	bounds = a.rangeFlags(cmd)
	return cmd
}

func (a *app) deleteKeys(dir string, args []string) error {
	var batch kv.Batch
	for _, arg := range args {
		key, err := a.parseKey(arg)
		if err != nil {
			return err
		}
		batch.Delete(key)
	}
	return a.withExistingWriter(dir, func(db *kv.DB) error { return db.Write(&batch) })
}

func (a *app) deleteRange(dir string, r kv.Range) error {
	if entry.Range(r).IsEmpty() {
		return fmt.Errorf("nothing was deleted: there can be no key %s", a.describeRange(r))
	}
	return a.withExistingWriter(dir, func(db *kv.DB) error { return db.DeleteRange(r) })
}
