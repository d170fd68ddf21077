package ctl

import (
	"github.com/spf13/cobra"

	"github.com/siftkv/siftkv/kv"
)

func (a *app) countCommand() *cobra.Command {
	var bounds func() (kv.Range, error)
	var estimate bool
	cmd := command("count DIR", "Print the number of keys", 1, 1, func(args []string) error {
		r, err := bounds()
		if err != nil {
			return err
		}
		return a.withReader(args[0], func(db *kv.DB) error {
			keys, err := countKeys(db, r, estimate)
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(map[string]any{"keys": keys, "exact": !estimate})
			}
			return a.printf("%d\n", keys)
		})
	})
	bounds = a.rangeFlags(cmd)
	cmd.Flags().BoolVar(&estimate, "estimate", false, "answer at once from the indexes; an overwritten key may count more than once")
	a.jsonFlag(cmd)
	return cmd
}

func countKeys(db *kv.DB, r kv.Range, estimate bool) (keys int64, err error) {
	if estimate {
		keys, _, err = db.Estimate(r)
		return keys, err
	}
	it := db.NewIterator(r)
	for it.Next() {
		keys++
	}
	return keys, it.Close()
}
