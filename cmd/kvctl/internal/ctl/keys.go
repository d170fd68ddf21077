package ctl

import (
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/rows"
	"github.com/siftkv/siftkv/kv"
)

func (a *app) putCommand() *cobra.Command {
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
		return a.withWriter(args[0], func(db *kv.DB) error { return db.Put(key, value) })
	})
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
			value, err := db.Get(key)
			switch {
			case err != nil:
				return fmt.Errorf("%s: %w", a.quote(key), err)
			case a.json:
				value = rows.AppendJSON(nil, key, value)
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
	cmd := command("delete DIR KEY...", "Delete keys, whether or not they exist", 2, math.MaxInt, func(args []string) error {
		var batch kv.Batch
		for _, arg := range args[1:] {
			key, err := a.parseKey(arg)
			if err != nil {
				return err
			}
			batch.Delete(key)
		}
		return a.withExistingWriter(args[0], func(db *kv.DB) error { return db.Write(&batch) })
	})
	a.hexFlag(cmd)
	return cmd
}
