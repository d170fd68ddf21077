package ctl

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/siftkv/siftkv/kv"
)

func (a *app) flushCommand() *cobra.Command {
	return command("flush DIR", "Write the memtable to an SSTable", 1, 1, func(args []string) error {
		return a.withExistingWriter(args[0], (*kv.DB).Flush)
	})
}

func (a *app) compactCommand() *cobra.Command {
	var bounds func() (kv.Range, error)
	cmd := command("compact DIR", "Merge the store into one level, optionally with a new filter policy", 1, 1, func(args []string) error {
		r, err := bounds()
		if err != nil {
			return err
		}
		return a.withExistingWriter(args[0], func(db *kv.DB) error {
			if err := db.Compact(r); err != nil {
				return err
			}
			a.logf("compacted: %s", summary(db))
			return nil
		})
	})
	bounds = a.rangeFlags(cmd)
	a.settingsFlags(cmd)
	return cmd
}

func (a *app) backupCommand() *cobra.Command {
	var link bool
	cmd := command("backup DIR NEWDIR", "Check the store and copy it into a missing or empty directory", 2, 2, func(args []string) error {
		db, err := a.open(args[0], true)
		if err != nil {
			return err
		}
		return closeAfter(db, func() error {
			err := backup(db, args[1], link)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s is not empty: a backup needs a new or empty directory", args[1])
			}
			if err != nil {
				return err
			}
			a.logf("backed up to %s", args[1])
			return nil
		})
	})
	cmd.Flags().BoolVar(&link, "link", false, "hard-link tables where possible: fast, but later corruption of a table affects both copies")
	return cmd
}

func backup(db *kv.DB, dir string, link bool) error {
	if !link {
		return db.Backup(dir)
	}
	// Checkpoint links tables without reading them.
	if err := db.Verify(); err != nil {
		return err
	}
	return db.Checkpoint(dir)
}

func (a *app) verifyCommand() *cobra.Command {
	return command("verify DIR", "Check every checksum, filter and index", 1, 1, func(args []string) error {
		return a.withReader(args[0], func(db *kv.DB) error {
			if err := db.Verify(); err != nil {
				return err
			}
			return a.printf("ok: %s\n", summary(db))
		})
	})
}

func (a *app) statsCommand() *cobra.Command {
	cmd := command("stats DIR", "Show each level's tables and filters", 1, 1, func(args []string) error {
		return a.withReader(args[0], func(db *kv.DB) error {
			stats := db.Stats()
			if a.json {
				return a.printJSON(stats)
			}
			return a.printf("%v\n", stats)
		})
	})
	a.jsonFlag(cmd)
	return cmd
}

func summary(db *kv.DB) string {
	s := db.Stats()
	return count(s.Tables, "table") + " of " + humanize.IBytes(uint64(s.TableBytes))
}
