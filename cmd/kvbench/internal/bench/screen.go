package bench

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// screen lays the report out. A default run fits 80 columns by 24 lines, with
// the next prompt.
func (r *report) screen() string {
	text := strings.Join(r.findings(), "\n") + "\n  " + strings.Join(r.setup(), "\n  ") + "\n" +
		r.passTable(false).text() + columns(r.levelRows(), 5, 7, 13, 13, 26, 10)
	if r.Scans != nil {
		text += "\n" + r.Scans.note() + "\n" + r.scanTable().text()
	}
	return text
}

// findings gives the reads per lookup, and what is needed to judge them. Absent
// and present keys are never added up, since their sum would only reflect --absent.
func (r *report) findings() (lines []string) {
	switch {
	case r.Store.Tables == 0:
		return []string{
			"This store has no tables yet, so lookups read nothing from disk.",
			"A store writes its first table when its memtable is full, or on a flush.",
		}
	case !r.filtered():
		return []string{
			"This store uses no filters, so they avoided none of " + plural(r.readsWithoutFilters(), "disk read") + ".",
			"Both passes ran without filters. Try kvbench sweep to see what they would save.",
		}
	}
	lines = headlines(r.comparisons(), r.filterName())
	if r.Scans != nil {
		lines = append(lines, headlines(r.Scans.comparisons(), "prefix filters")...)
	}
	lines = append(lines, r.note())
	if r.cacheHidesGain() {
		lines = append(lines, "Present keys gain little: each needs its own block, and the block cache already\n"+
			"holds most of the other blocks, which filters would skip. Try --cache 0.")
	}
	return lines
}

func headlines(comparisons []*comparison, filters string) (lines []string) {
	for _, c := range comparisons {
		if c.On.Lookups > 0 {
			lines = append(lines, fmt.Sprintf("%-22s %s without %s, %s with (%s avoided)", "Reads per "+c.noun+":",
				mean(c.Off.readsPerLookup()), filters, mean(c.On.readsPerLookup()), percent(c.avoidedShare())))
		}
	}
	return lines
}

// cacheHidesGain reports whether most of the tables that filters ruled out for
// present keys cost no read without filters either.
func (r *report) cacheHidesGain() bool {
	c := r.Present
	return c != nil && c.avoided() < c.On.RuledOut/2 && c.avoidedShare() < 0.5
}

// filterName goes by the store's policy, unless no table has that kind of filter yet.
func (r *report) filterName() string {
	if len(r.kinds) == 0 {
		return "prefix filters"
	}
	kind := r.Settings.Filter
	if !slices.Contains(r.kinds, kind) {
		kind = r.kinds[0]
	}
	return title(string(kind)) + " filters"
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
		fmt.Sprintf("Store:   %s, %s on disk, %s of filters", stored, byteSize(r.Store.TableBytes), byteSize(r.Store.FilterBytes+r.Store.PrefixFilterBytes)),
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

// passTable leaves the bytes out unless there is room for them.
func (r *report) passTable(withBytes bool) *passTable {
	t := newPassTable(r.comparisons())
	if r.hasMemtable {
		t.addCount("Answered by the memtable", func(p *pass) int64 { return p.MemtableHits })
	}
	t.addCount("Tables ruled out by range", func(p *pass) int64 { return p.OutOfRange })
	t.addCount("Tables ruled out by filter", func(p *pass) int64 { return p.RuledOut })
	t.addCount("Unnecessary table searches", func(p *pass) int64 { return p.FalsePositives })
	t.addReads(r.ServedBy)
	if withBytes {
		t.add("Bytes read", func(p *pass) string { return byteSize(p.BytesRead) })
	}
	t.add("Lookups per second", func(p *pass) string { return wholeNumber(p.LookupsPerSecond) })
	t.addLatency()
	return t
}

func (r *report) scanTable() *passTable {
	t := newPassTable(r.Scans.comparisons())
	t.addCount("Tables ruled out by filter", func(p *pass) int64 { return p.PrefixRuledOut })
	t.addCount("Filter false positives", func(p *pass) int64 { return p.PrefixFalsePositives })
	t.addReads(r.ServedBy)
	t.addLatency()
	return t
}

func (s *scanReport) note() string {
	return fmt.Sprintf("A scan reads up to %s of the keys and values with one prefix, by the rule\n%v. An empty scan has a prefix that no key has.",
		byteSize(maxScanBytes), s.Rule)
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

// note says where the blocks came from.
func (r *report) note() string {
	switch {
	case r.readsWithoutFilters() == 0 && r.cacheHitsWithoutFilters() == 0:
		return "Key ranges and the memtable answered every lookup, so no block was needed."
	case r.readsWithoutFilters() == 0 || r.Settings.CacheSize > r.Store.TableBytes:
		return "The block cache is large for this store and avoids most reads. Try --cache 0."
	default:
		return r.ServedBy.note(r.Settings.Cold)
	}
}
