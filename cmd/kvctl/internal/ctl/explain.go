package ctl

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/rows"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

func (a *app) explainCommand() *cobra.Command {
	var cmd *cobra.Command
	cmd = command("explain DIR [KEY]", "Show the path of one lookup or prefix scan, and the reads that filters saved", 1, 2, func(args []string) error {
		prefix, err := a.keyFlag(cmd, "prefix")
		if err != nil {
			return err
		}
		if (prefix != nil) == (len(args) == 2) {
			return errors.New("usage: kvctl explain DIR KEY, or kvctl explain DIR --prefix KEY")
		}
		if prefix != nil {
			return a.withReader(args[0], func(db *kv.DB) error { return a.explainScan(db, prefix) })
		}
		key, err := a.parseKey(args[1])
		if err != nil {
			return err
		}
		return a.withReader(args[0], func(db *kv.DB) error { return a.explainLookup(db, key) })
	})
	cmd.Flags().String("prefix", "", "explain a scan of the keys that start with `KEY`")
	a.hexFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

// traceJSON is a kv.Trace with its keys and its time in the form that export gives them.
type traceJSON struct {
	// The hash is a string because many JSON parsers round 64-bit numbers. A scan has none.
	Hash       string    `json:"hash,omitempty"`
	Found      bool      `json:"found"`
	Steps      []kv.Step `json:"steps"`
	BlockReads int64     `json:"block_reads"`
	ReadsSaved int64     `json:"reads_saved"`
	rows.Expiry
	DeletedRange rangeJSON `json:"deleted_range,omitzero"`
}

func newTraceJSON(hash string, t kv.Trace) traceJSON {
	out := traceJSON{Hash: hash, Found: t.Found, Steps: t.Steps, BlockReads: t.BlockReads, ReadsSaved: t.ReadsSaved, Expiry: rows.NewExpiry(t.Expires)}
	if t.DeletedRange != nil {
		out.DeletedRange = newRangeJSON(*t.DeletedRange)
	}
	return out
}

func (a *app) explainLookup(db *kv.DB, key []byte) error {
	t, err := db.Explain(key)
	if err != nil {
		return err
	}
	hash := fmt.Sprintf("%016x", t.Hash)
	if a.json {
		return a.printJSON(newTraceJSON(hash, t))
	}
	stats := db.Stats()
	_, hasPrefix := filteredPrefix(stats, key)
	heading := fmt.Sprintf("key  %s\nhash %s", a.quote(key), hash)
	return a.printTrace(heading, t, stats.Filter.FiltersKeys() || hasPrefix)
}

func (a *app) explainScan(db *kv.DB, prefix []byte) error {
	t, err := db.ExplainScan(kv.Prefix(prefix))
	if err != nil {
		return err
	}
	// The trace counts tombstones as found, but "kvctl scan" would not list them.
	it := db.NewIterator(kv.Prefix(prefix))
	t.Found = it.First()
	if err := it.Close(); err != nil {
		return err
	}
	if a.json {
		return a.printJSON(newTraceJSON("", t))
	}
	stats := db.Stats()
	asked, filtered := filteredPrefix(stats, prefix)
	heading := fmt.Sprintf("prefix %s\n", a.quote(prefix))
	switch {
	case filtered:
		heading += fmt.Sprintf("prefix filters (%v) are asked about %s", stats.Prefix, a.quote(asked))
	case stats.Prefix.Active() && stats.Filter.Kind() != filterblock.KindNone:
		heading += fmt.Sprintf("prefix filters (%v) cannot be asked: the scan spans several prefixes", stats.Prefix)
	default:
		heading += "the store has prefix filters turned off"
	}
	return a.printTrace(heading, t, filtered)
}

// filteredPrefix returns the part of key that prefix filters are asked about, if any.
func filteredPrefix(s kv.Stats, key []byte) (prefix []byte, ok bool) {
	prefix, ok = s.Prefix.Of(key)
	return prefix, ok && s.Filter.Kind() != filterblock.KindNone
}

func (a *app) printTrace(heading string, t kv.Trace, filtered bool) error {
	var b strings.Builder
	b.WriteString(heading + "\n\nwhere\tfile\toutcome\twhy\n")
	for _, step := range t.Steps {
		where := fmt.Sprintf("level %d", step.Level)
		if step.Memtable {
			where = "memtable"
		}
		outcome := step.Outcome.String()
		if !filtered && !step.Memtable && step.Outcome == kv.FalsePositive {
			outcome = "unnecessary read" // without a filter, there is no false positive
		}
		fmt.Fprintf(&b, "%s\t%s\t%s\t%s\n", where, step.File, outcome, reason(step))
	}
	result := "not found"
	if t.Found {
		result = "found"
	}
	fmt.Fprintf(&b, "\n%s: %s read, %s saved by filters\n", result, count(t.BlockReads, "block"), count(t.ReadsSaved, "read"))
	switch {
	case t.DeletedRange != nil:
		fmt.Fprintf(&b, "a range tombstone deletes the keys %s\n", a.describeRange(*t.DeletedRange))
	case !t.Expires.IsZero():
		fmt.Fprintf(&b, "the key %s\n", describeExpiry(t.Expires))
	case !t.Found && slices.ContainsFunc(t.Steps, func(step kv.Step) bool { return step.Outcome == kv.Found }):
		b.WriteString("every key with this prefix is deleted or has expired\n")
	}

	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(w, b.String()) // a Builder cannot fail
	_ = w.Flush()
	return a.printf("%s", &aligned)
}

func reason(step kv.Step) string {
	switch step.Outcome {
	case kv.OutOfRange:
		return "the key is outside the table's range"
	case kv.RuledOut:
		return cmp.Or(step.Why, "its filter says no")
	}
	text := fmt.Sprintf("read %s of %d bytes", count(step.BlockReads, "block"), step.BytesRead)
	if step.Memtable {
		text = "searched in memory"
	} else if step.BlockReads == 0 {
		text = "no block was needed"
	}
	if step.Why != "" {
		return step.Why + "; " + text
	}
	return text
}
