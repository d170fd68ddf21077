package ctl

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/rows"
	"github.com/siftkv/siftkv/kv"
)

func (a *app) importCommand() *cobra.Command {
	var opts rows.Options
	var expiry func() time.Time
	cmd := command("import DIR FILE", "Load JSON Lines, CSV, TSV or a list of keys, all or nothing; a FILE of - is standard input", 2, 2, func(args []string) error {
		if opts.Format == "" {
			opts.Format = formatOf(args[1], opts.Key != "")
		}
		if err := opts.Validate(); err != nil {
			return err
		}
		return a.importFile(args[0], args[1], opts, expiry)
	})
	cmd.Example = `  kvctl import store backup.jsonl
  kvctl import store people.csv --key id --value name
  kvctl import store keys.txt --format lines`
	f := cmd.Flags()
	f.StringVar(&opts.Format, "format", "", "jsonl, csv, tsv or lines (default: from the extension; otherwise csv with --key and jsonl without)")
	f.StringVar(&opts.Key, "key", "", "the `COLUMN` or JSON field that holds the key")
	f.StringVar(&opts.Value, "value", "", "the `COLUMN` or JSON field that holds the value (default with --key: the row as JSON)")
	f.StringVar(&opts.Expires, "expires", "", "the `COLUMN` or JSON field that holds the time, in RFC 3339, at which the key expires")
	expiry = ttlFlag(cmd, "make the rows that have no expiry of their own expire after this `DURATION`")
	f.BoolVar(&opts.Trim, "trim", false, "drop the spaces around cells and keys")
	f.IntVar(&opts.HeaderLine, "header-line", 0, "the header is on line `N` (default: the first that names the key's column)")
	f.BoolVar(&opts.NoHeader, "no-header", false, "there is no header, and the columns are named 1, 2, 3...")
	f.BoolVar(&opts.Quotes, "quotes", false, "quotes enclose cells as in CSV, even tab-separated cells that hold tabs and line breaks")
	f.BoolVar(&opts.NoQuotes, "no-quotes", false, "quotes are ordinary text")
	f.Func("delimiter", "the `CHARACTER` between cells, or \\t (default: whichever of , ; | and tab the header uses)", func(text string) error {
		runes := []rune(strings.ReplaceAll(text, `\t`, "\t"))
		if len(runes) != 1 || !utf8.ValidString(text) || strings.ContainsAny(text, "\"\r\n") {
			return errors.New("want one character other than a quote")
		}
		opts.Delimiter = runes[0]
		return nil
	})
	f.BoolVar(&a.noCompact, "no-compact", false, "leave the final compaction to the next writer")
	cmd.MarkFlagsMutuallyExclusive("header-line", "no-header")
	cmd.MarkFlagsMutuallyExclusive("quotes", "no-quotes")
	a.settingsFlags(cmd)
	return cmd
}

func formatOf(name string, hasKey bool) string {
	switch ext := strings.ToLower(filepath.Ext(name)); {
	case ext == ".tsv" || ext == ".tab":
		return rows.TSV
	case ext == ".csv" || hasKey && ext != ".jsonl" && ext != ".ndjson" && ext != ".json":
		return rows.CSV
	}
	return rows.JSONL
}

// importFile reads the file twice. So a bad line is found before the store is
// created, locked or given new settings, and a slow pipe keeps no writer out.
func (a *app) importFile(dir, name string, opts rows.Options, defaultExpiry func() time.Time) (err error) {
	in, err := a.openInput(name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.close()) }()

	checked := a.newProgress("checked", 0)
	checking := opts
	checking.Note = func(note string) { a.logf("%s: %s", in.name, note) }
	err = rows.Read(in.firstPass, checking, func(_, _ []byte, _ time.Time) error {
		checked.add()
		return nil
	})
	checked.clear()
	if err != nil {
		return fmt.Errorf("nothing was imported: %s: %w", in.name, err)
	}

	isNew := !hasStore(dir)
	return a.withWriter(dir, func(db *kv.DB) error {
		l := &loader{progress: a.newProgress("loaded", checked.rows), start: time.Now(), defaultExpiry: defaultExpiry()}
		err := db.Ingest(func(ingester *kv.Ingester) error {
			l.ingester = ingester
			err := load(in.secondPass(), opts, l.put)
			if err == nil && l.rows != checked.rows {
				return fmt.Errorf("%s changed while it was read", in.name)
			}
			return err
		})
		l.clear()
		if err != nil {
			return fmt.Errorf("nothing was imported: %w", asInterrupted(err))
		}
		a.logf("imported %s", count(l.rows, "row"))
		if l.expired > 0 {
			a.logf("%s had already expired, which makes a key absent", count(l.expired, "row"))
		}
		if err := a.flushAndCompact(db); err != nil {
			return err
		}
		// This catches a key column that is not unique. The count is a lower bound, since
		// a key that is on two levels is two entries, and one that expires may be gone.
		if repeats := l.rows - l.expiring - db.Stats().Entries; isNew && repeats > 0 {
			a.logf("at least %s repeated an earlier key; the last row for each key was kept", count(repeats, "row"))
		}
		return nil
	})
}

// loader passes rows to an ingest, and counts them.
type loader struct {
	*progress
	ingester             *kv.Ingester
	start, defaultExpiry time.Time
	expiring, expired    int64
}

func (l *loader) put(key, value []byte, expires time.Time) error {
	if expires.IsZero() {
		expires = l.defaultExpiry
	}
	if !expires.IsZero() {
		l.expiring++
		if !expires.After(l.start) {
			l.expired++
		}
	}
	l.add()
	return l.ingester.PutUntil(key, value, expires)
}
