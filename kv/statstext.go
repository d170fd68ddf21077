package kv

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// String lays the statistics out for a person: the tree level by level, and
// then whatever has been counted since Open. Programs should marshal to JSON.
func (s Stats) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "filter %v, prefix filter %v, memtable %s of %s\n\n",
		s.Filter, s.Prefix, sizeText(s.MemtableBytes), sizeText(s.MemtableSize))
	if s.Compaction == Tiered || s.Compression != Snappy && s.Compression != "" {
		fmt.Fprintf(&b, "compaction %v with %d runs, compression %v\n\n", s.Compaction, s.Runs, s.Compression)
	}
	b.WriteString(s.shapeText())
	if s.RangeTombstones > 0 {
		fmt.Fprintf(&b, "\nrange tombstones: %d\n", s.RangeTombstones)
	}
	if s.Tables > 0 {
		fmt.Fprintf(&b, "\n1000 lookups of absent keys should read at most about %.1f blocks\n", 1000*s.ExpectedFalsePositives)
	}
	if s.Lookups > 0 {
		fmt.Fprintf(&b, "\nlookups: %d, of which memtables answered %d\n%s", s.Lookups, s.MemtableHits, s.outcomesText())
	}
	if s.PrefixRuledOut+s.PrefixFalsePositives+s.PrefixFound > 0 {
		fmt.Fprintf(&b, "\nprefix filters: %d ruled out, %d false positives, %d found\n", s.PrefixRuledOut, s.PrefixFalsePositives, s.PrefixFound)
	}
	if s.CacheHits+s.BlockReads > 0 {
		fmt.Fprintf(&b, "\nblocks: %d from files (%s), %d from the cache, which holds %s\n",
			s.BlockReads, sizeText(s.BytesRead), s.CacheHits, sizeText(s.CacheBytes))
	}
	if s.LogBytes+s.Flushes+s.Compactions > 0 {
		fmt.Fprintf(&b, "\nlogged: %s, flushes: %d (%s), compactions: %d (%s)\n",
			sizeText(s.LogBytes), s.Flushes, sizeText(s.FlushBytes), s.Compactions, sizeText(s.CompactionBytes))
		fmt.Fprintf(&b, "write amplification: %.2f, stalls: %d (%v)\n",
			s.WriteAmplification, s.Stalls, s.StallTime.Round(time.Millisecond))
	}
	if s.Writes > 0 {
		fmt.Fprintf(&b, "writes: %d in %d commits, syncs: %d (%v), compaction backlog: %s\n",
			s.Writes, s.Commits, s.Syncs, s.SyncTime.Round(time.Millisecond), sizeText(s.CompactionBacklog))
	}
	if s.Snapshots > 0 {
		fmt.Fprintf(&b, "\nopen snapshots: %d\n", s.Snapshots)
	}
	if s.Iterators > 0 {
		fmt.Fprintf(&b, "\nopen iterators: %d, which pin %s of the %s on disk\n", s.Iterators, sizeText(s.PinnedBytes), sizeText(s.DiskBytes))
	}
	if s.BackgroundError != "" {
		fmt.Fprintf(&b, "\nbackground error: %s\n", s.BackgroundError)
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func (s Stats) shapeText() string {
	row := func(name string, t Shape, kinds string) string {
		return fmt.Sprintf("%s\t%d\t%d\t%d\t%s\t%s\t%.1f\t%s\t%.3f%%\n", name, t.Tables, t.Entries, t.Tombstones,
			sizeText(t.TableBytes), kinds, t.BitsPerKey, sizeText(t.FilterBytes+t.PrefixFilterBytes), 100*t.ExpectedFalsePositives)
	}
	rows := "level\ttables\tentries\ttombstones\tsize\tfilter\tbits/key\tmemory\texpected false pos.\n"
	for _, l := range s.Levels {
		if l.Tables > 0 {
			var kinds []string
			for _, kind := range l.FilterKinds {
				kinds = append(kinds, string(kind))
			}
			rows += row(strconv.Itoa(l.Level), l.Shape, strings.Join(kinds, "+"))
		}
	}
	return aligned(rows + row("all", s.Shape, ""))
}

func (s Stats) outcomesText() string {
	row := func(name string, o Outcomes) string {
		return fmt.Sprintf("%s\t%d\t%d\t%d\t%d\t%d\t%.3f%%\n", name,
			o.OutOfRange, o.RuledOut, o.FalsePositives, o.Found, o.Deleted, 100*o.FalsePositiveRate())
	}
	rows := "level\tout of range\truled out\tfalse positive\tfound\tdeleted\tmeasured false pos.\n"
	for _, l := range s.Levels {
		if l.Outcomes != (Outcomes{}) {
			rows += row(strconv.Itoa(l.Level), l.Outcomes)
		}
	}
	return aligned(rows + row("all", s.Outcomes))
}

// aligned turns tab-separated rows into columns.
func aligned(rows string) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	_, _ = w.Write([]byte(rows)) // a Builder cannot fail
	_ = w.Flush()
	return b.String()
}

func sizeText(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	size, units := float64(bytes)/1024, "KMGTPE"
	for size >= 1024 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}
