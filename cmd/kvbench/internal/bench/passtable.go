package bench

import (
	"github.com/dustin/go-humanize"

	"github.com/siftkv/siftkv/cmd/kvbench/internal/page"
)

// passTable has two columns for each comparison: filters off, and filters on.
type passTable struct {
	comparisons []*comparison
	rows        [][]string
}

func newPassTable(comparisons []*comparison) *passTable {
	heading := []string{""}
	for range comparisons {
		heading = append(heading, "filters off", "filters on")
	}
	return &passTable{comparisons, [][]string{heading}}
}

func (t *passTable) add(name string, cell func(*pass) string) {
	row := []string{name}
	for _, p := range passesOf(t.comparisons) {
		text := "-"
		if p.Lookups > 0 {
			text = cell(p)
		}
		row = append(row, text)
	}
	t.rows = append(t.rows, row)
}

func (t *passTable) addCount(name string, count func(*pass) int64) {
	t.add(name, func(p *pass) string { return humanize.Comma(count(p)) })
}

func (t *passTable) addReads(servedBy source) {
	t.addCount("Block cache hits", func(p *pass) int64 { return p.CacheHits })
	t.addCount("Blocks read", func(p *pass) int64 { return p.BlockReads })
	if servedBy != fromUnknown {
		t.addCount("  kernel read calls", func(p *pass) int64 { return p.Kernel.ReadCalls })
	}
}

func (t *passTable) addLatency() {
	t.add("Latency, median (p50)", func(p *pass) string { return duration(p.P50) })
	t.add("Latency, p99", func(p *pass) string { return duration(p.P99) })
}

func (t *passTable) text() string {
	groups := []string{""}
	for _, c := range t.comparisons {
		groups = append(groups, c.title())
	}
	return columns([][]string{groups}, -26, 25) + columns(t.rows, -26, 12)
}

func (t *passTable) html(title, note string) page.Table {
	table := page.Table{Title: title, Rows: t.rows, Note: note}
	for _, c := range t.comparisons {
		table.Groups = append(table.Groups, page.Group{Title: c.title(), Span: 2})
	}
	return table
}
