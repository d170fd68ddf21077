package bench

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// screen lays the report out. A default run fits 80 columns by 24 lines, with
// the next prompt.
func (r *report) screen() string {
	groups := []string{""}
	for _, c := range r.comparisons() {
		groups = append(groups, c.title())
	}
	return r.headline() + "\n  " + strings.Join(r.setup(), "\n  ") + "\n" +
		columns([][]string{groups}, -26, 25) + columns(r.passRows(), -26, 12) + "\n" +
		columns(r.levelRows(), 5, 7, 13, 13, 26, 10) + r.note() + "\n"
}

func (r *report) headline() string {
	reads := humanize.Comma(r.readsWithoutFilters())
	switch {
	case r.Store.Tables == 0:
		return "This store has no tables yet, so lookups read nothing from disk."
	case !r.filtered():
		return "This store uses no filters, so they avoided none of " + reads + " disk reads."
	}
	text := fmt.Sprintf("%s filters avoided %s of %s disk reads (%s)", r.filterKind(),
		humanize.Comma(r.ReadsAvoided), reads, percent(r.ReadsAvoidedShare))
	if r.Replayed == nil && r.Absent.Off.BlockReads > 0 && r.Present.Off.BlockReads > 0 {
		text += fmt.Sprintf(":\n%s for absent keys, and %s for present keys, which still need a block",
			percent(r.Absent.avoidedShare()), percent(r.Present.avoidedShare()))
	}
	return text + "."
}

// filterKind names the filters that the tables have, which may differ from the store's policy.
func (r *report) filterKind() string {
	if len(r.kinds) == 1 {
		return title(string(r.kinds[0]))
	}
	return "Bloom and Ribbon"
}

// setup says what was stored and what was looked up.
func (r *report) setup() []string {
	c := r.Settings
	stored := fmt.Sprintf("%s of %s + %s", plural(c.Keys, "key"), byteSize(c.KeySize), byteSize(c.ValueSize))
	if c.DB != "" {
		stored = plural(r.Store.Tables, "table")
	}
	chosen := c.Distribution
	if r.Replayed != nil {
		chosen = percent(c.AbsentShare) + " absent"
	}
	cache := "no block cache"
	if c.CacheSize > 0 {
		cache = byteSize(c.CacheSize) + " block cache"
	}
	return append(c.inputs(),
		fmt.Sprintf("Store:   %s, %s on disk, %s of filters", stored, byteSize(r.Store.TableBytes), byteSize(r.Store.FilterBytes)),
		fmt.Sprintf("Lookups: %s, %s, %s, every answer checked", chosen, plural(c.Threads, "thread"), cache))
}

// inputs names the user's own files.
func (c *config) inputs() (lines []string) {
	if c.DB != "" {
		lines = append(lines, "Path:    "+printable(c.DB))
	}
	if c.KeyFile != "" {
		lines = append(lines, "Keys:    "+printable(c.KeyFile))
	}
	if c.LookupFile != "" {
		lines = append(lines, "Replay:  "+printable(c.LookupFile))
	}
	return lines
}

func (r *report) passRows() [][]string {
	rows := [][]string{{""}}
	for range r.comparisons() {
		rows[0] = append(rows[0], "filters off", "filters on")
	}
	row := func(name string, cell func(*pass) string) {
		cells := []string{name}
		for _, p := range r.passes() {
			text := "-"
			if p.Lookups > 0 {
				text = cell(p)
			}
			cells = append(cells, text)
		}
		rows = append(rows, cells)
	}
	if r.hasMemtable {
		row("Answered by the memtable", func(p *pass) string { return humanize.Comma(p.MemtableHits) })
	}
	row("Tables ruled out by range", func(p *pass) string { return humanize.Comma(p.OutOfRange) })
	row("Tables ruled out by filter", func(p *pass) string { return humanize.Comma(p.RuledOut) })
	row("Unnecessary table searches", func(p *pass) string { return humanize.Comma(p.FalsePositives) })
	row("Block cache hits", func(p *pass) string { return humanize.Comma(p.CacheHits) })
	row("Blocks read", func(p *pass) string { return humanize.Comma(p.BlockReads) })
	if r.ServedBy != fromUnknown {
		row("  kernel read calls", func(p *pass) string { return humanize.Comma(p.Kernel.ReadCalls) })
	}
	row("Bytes read", func(p *pass) string { return byteSize(p.BytesRead) })
	row("Lookups per second", func(p *pass) string { return humanize.Comma(int64(p.LookupsPerSecond)) })
	row("Latency, median (p50)", func(p *pass) string { return duration(p.P50) })
	row("Latency, p99", func(p *pass) string { return duration(p.P99) })
	return rows
}

func (r *report) levelRows() [][]string {
	if len(r.Levels) == 0 {
		return nil
	}
	rows := [][]string{{"Level", "Tables", "Keys", "Bits per key", "False positives: expected", "measured"}}
	for _, l := range r.Levels {
		measured := "-"
		if l.RuledOut+l.FalsePositives > 0 {
			measured = rate(l.MeasuredRate)
		}
		rows = append(rows, []string{
			strconv.Itoa(l.Level), humanize.Comma(l.Tables), humanize.Comma(l.Keys),
			fmt.Sprintf("%.1f", l.BitsPerKey), rate(l.ExpectedRate), measured,
		})
	}
	return rows
}

// note says what the reader most needs to know to judge the figures.
func (r *report) note() string {
	switch {
	case r.Store.Tables == 0:
		return "A store writes its first table when its memtable is full, or on a flush."
	case !r.filtered():
		return "Both passes ran without filters. Try kvbench sweep to see what they would save."
	case r.readsWithoutFilters() == 0 && r.cacheHitsWithoutFilters() == 0:
		return "Key ranges and the memtable answered every lookup, so no block was needed."
	case r.readsWithoutFilters() == 0 || r.Settings.CacheSize > r.Store.TableBytes:
		return "The block cache is large for this store and avoids most reads. Try --cache 0."
	case r.ServedBy == fromUnknown:
		return "This system does not say whether the page cache or the device served the reads."
	case r.ServedBy == fromDevice:
		return "The device served these reads: the kernel fetched all their bytes from it."
	case r.Settings.Cold:
		return "Despite --cold, the kernel did not count every read as coming from a device."
	case r.ServedBy == fromBoth:
		return "Some reads came from the device, the rest from the page cache. Try --cold."
	default:
		return "The page cache served these reads. Use --cold to make them come from the device."
	}
}
