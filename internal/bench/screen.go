package bench

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// screen lays the report out to fit 80 columns by 24 lines, with the next prompt.
func (r *report) screen() string {
	return r.headline() + r.setup() + r.passTable() + "\n" + r.levelTable() + r.sourceNote()
}

func (r *report) headline() string {
	kind := r.Settings.Filter
	text := fmt.Sprintf("%s filters avoided %s of %s disk reads (%s)", strings.ToUpper(kind[:1])+kind[1:],
		humanize.Comma(r.ReadsAvoided), humanize.Comma(r.readsWithoutFilters()), percent(r.ReadsAvoidedShare))
	if absent, present := r.Absent.Off.BlockReads, r.Present.Off.BlockReads; absent > 0 && present > 0 {
		text += fmt.Sprintf(":\n%s for absent keys, and %s for present keys, which still need their block",
			percent(ratio(r.Absent.avoided(), absent)), percent(ratio(r.Present.avoided(), present)))
	}
	return text + ".\n"
}

func (r *report) setup() string {
	c := r.Settings
	cache := "no block cache"
	if c.CacheSize > 0 {
		cache = byteSize(c.CacheSize) + " block cache"
	}
	return fmt.Sprintf("  Store:   %s keys of %s + %s, %s on disk, %s of filters\n",
		humanize.Comma(c.Keys), byteSize(c.KeySize), byteSize(c.ValueSize),
		byteSize(r.Store.TableBytes), byteSize(r.Store.FilterBytes)) +
		fmt.Sprintf("  Lookups: %s, %s, %s, every answer checked\n",
			c.Distribution, english.Plural(int(c.Threads), "thread", ""), cache)
}

func (r *report) passTable() string {
	b := fmt.Appendf(nil, "%-26s%26s%26s\n", "",
		humanize.Comma(r.Absent.On.Lookups)+" absent keys", humanize.Comma(r.Present.On.Lookups)+" present keys")
	b = fmt.Appendf(b, "%-26s%13s%13s%13s%13s\n", "", "filters off", "filters on", "filters off", "filters on")
	row := func(name string, cell func(*pass) string) {
		b = fmt.Appendf(b, "%-26s", name)
		for _, p := range r.passes() {
			text := "-"
			if p.Lookups > 0 {
				text = cell(p)
			}
			b = fmt.Appendf(b, " %12s", text)
		}
		b = append(b, '\n')
	}
	row("Tables ruled out by range", func(p *pass) string { return humanize.Comma(p.OutOfRange) })
	row("Tables ruled out by filter", func(p *pass) string { return humanize.Comma(p.RuledOut) })
	row("False positives (in vain)", func(p *pass) string { return humanize.Comma(p.FalsePositives) })
	row("Block cache hits", func(p *pass) string { return humanize.Comma(p.CacheHits) })
	row("Blocks read", func(p *pass) string { return humanize.Comma(p.BlockReads) })
	if r.ServedBy != fromUnknown {
		row("  as the kernel counts", func(p *pass) string { return humanize.Comma(p.Kernel.ReadCalls) })
	}
	row("Bytes read", func(p *pass) string { return byteSize(p.BytesRead) })
	row("Lookups a second", func(p *pass) string { return humanize.Comma(int64(p.LookupsPerSecond)) })
	row("Median time (p50)", func(p *pass) string { return duration(p.P50) })
	row("Slowest 1% (p99)", func(p *pass) string { return duration(p.P99) })
	return string(b)
}

func (r *report) levelTable() string {
	const format = "%5v%8v%14s%12s%28s%11s\n"
	b := fmt.Appendf(nil, format, "Level", "Tables", "Keys", "Bits a key", "False positives: expected", "measured")
	for _, l := range r.Levels {
		measured := "-"
		if l.RuledOut+l.FalsePositives > 0 {
			measured = rate(l.MeasuredRate)
		}
		b = fmt.Appendf(b, format, l.Level, l.Tables, humanize.Comma(l.Keys),
			fmt.Sprintf("%.1f", l.BitsPerKey), rate(l.ExpectedRate), measured)
	}
	return string(b)
}

func (r *report) sourceNote() string {
	switch {
	case r.readsWithoutFilters() == 0:
		return "The block cache held all that was needed. Try --cache 0 or a larger --count.\n"
	case r.ServedBy == fromUnknown:
		return "This system does not say whether the page cache or the device served the reads.\n"
	case r.ServedBy == fromDevice:
		return "The device served these reads: the kernel fetched all their bytes from it.\n"
	case r.Settings.Cold:
		return "Despite --cold, the kernel did not count every read as coming from a device.\n"
	case r.ServedBy == fromBoth:
		return "Some reads came from the device, the rest from the page cache. Try --cold.\n"
	default:
		return "The page cache served these reads. Use --cold to make them come from the device.\n"
	}
}

func byteSize(n int64) string { return humanize.IBytes(uint64(n)) }

// percent rounds down, so that it claims 100% only when that is true.
func percent(share float64) string { return fmt.Sprintf("%.1f%%", math.Floor(1000*share)/10) }

func rate(share float64) string {
	if share > 0 && share < 1e-6 {
		return "<0.0001%"
	}
	return fmt.Sprintf("%.4f%%", 100*share)
}

func duration(d time.Duration) string {
	switch {
	case d < time.Microsecond:
		return strconv.Itoa(int(d)) + " ns"
	case d < time.Millisecond:
		return fmt.Sprintf("%.1f µs", 1e6*d.Seconds())
	default:
		return fmt.Sprintf("%.1f ms", 1e3*d.Seconds())
	}
}
