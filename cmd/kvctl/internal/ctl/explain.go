package ctl

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

func (a *app) explainCommand() *cobra.Command {
	cmd := command("explain DIR KEY", "Show the path of one lookup, and the reads that filters saved", 2, 2, func(args []string) error {
		key, err := a.parseKey(args[1])
		if err != nil {
			return err
		}
		return a.withReader(args[0], func(db *kv.DB) error {
			trace, err := db.Explain(key)
			if err != nil {
				return err
			}
			return a.printTrace(key, trace, db.Stats().Filter.Kind() == filterblock.KindNone)
		})
	})
	a.hexFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) printTrace(key []byte, t kv.Trace, filtersOff bool) error {
	hash := fmt.Sprintf("%016x", t.Hash)
	if a.json {
		// The hash is a string because many JSON parsers round 64-bit numbers.
		return a.printJSON(struct {
			Hash string `json:"hash"`
			kv.Trace
		}{hash, t})
	}
	var b strings.Builder
	fmt.Fprintf(&b, "key  %s\nhash %s\n\nwhere\tfile\toutcome\twhy\n", a.quote(key), hash)
	for _, step := range t.Steps {
		where := fmt.Sprintf("level %d", step.Level)
		if step.Memtable {
			where = "memtable"
		}
		outcome := step.Outcome.String()
		if filtersOff && !step.Memtable && step.Outcome == kv.FalsePositive {
			outcome = "unnecessary read" // without a filter, there is no false positive
		}
		fmt.Fprintf(&b, "%s\t%s\t%s\t%s\n", where, step.File, outcome, reason(step))
	}
	result := "not found"
	if t.Found {
		result = "found"
	}
	fmt.Fprintf(&b, "\n%s: %s read, %s saved by filters\n", result, count(t.BlockReads, "block"), count(t.ReadsSaved, "read"))

	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(w, b.String()) // a Builder cannot fail
	_ = w.Flush()
	return a.printf("%s", &aligned)
}

func reason(step kv.Step) string {
	switch {
	case step.Outcome == kv.OutOfRange:
		return "the key is outside the table's range"
	case step.Outcome == kv.RuledOut:
		return cmp.Or(step.Why, "its filter says no")
	case step.Memtable:
		return "searched in memory"
	}
	return fmt.Sprintf("read %s of %d bytes", count(step.BlockReads, "block"), step.BytesRead)
}
