package bench

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/siftkv/siftkv/cmd/kvbench/internal/page"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/manifest"
)

func (r *report) page() *page.Page {
	passes := r.passTable(true).html("The same lookups, with filters off and on", "")
	p := &page.Page{
		Title: "Disk reads without and with filters", Lead: r.findings(), Setup: r.setup(),
		Charts: []page.Chart{
			offAndOnChart("Blocks read per lookup", r.comparisons(), (*pass).readsPerLookup, mean),
			offAndOnChart("Lookups per second", r.comparisons(), func(p *pass) float64 { return p.LookupsPerSecond }, wholeNumber),
		},
		Tables: []page.Table{passes}, TreeTitle: "The LSM tree", Tree: tree(r.Levels, r.tables),
	}
	if len(r.Levels) > 0 {
		p.Charts = append(p.Charts, bitsChart(r.Levels), ratesChart(r.Levels))
		p.Tables = append(p.Tables, page.Table{Title: "Levels", Rows: r.levelRows()})
	}
	if r.Scans != nil {
		p.Charts = append(p.Charts, offAndOnChart("Blocks read per scan", r.Scans.comparisons(), (*pass).readsPerLookup, mean))
		p.Tables = append(p.Tables, r.scanTable().html("The same scans, with prefix filters off and on", r.Scans.note()))
	}
	return p
}

func offAndOnChart(name string, comparisons []*comparison, value func(*pass) float64, label func(float64) string) page.Chart {
	off := page.Series{Name: "filters off", Color: page.Orange}
	on := page.Series{Name: "filters on", Color: page.Blue}
	var groups []string
	for _, c := range comparisons {
		groups = append(groups, c.title())
		off.Y = append(off.Y, value(&c.Off))
		on.Y = append(on.Y, value(&c.On))
	}
	return page.Chart{Title: name, Groups: groups, Series: []page.Series{off, on}, Label: label}
}

func (l level) name() string { return "Level " + strconv.Itoa(l.Level) }

func bitsChart(levels []level) page.Chart {
	var groups []string
	bits := page.Series{Color: page.Blue}
	for _, l := range levels {
		groups = append(groups, l.name()+", "+plural(l.Keys, "key"))
		bits.Y = append(bits.Y, l.BitsPerKey)
	}
	label := func(bits float64) string { return fmt.Sprintf("%.1f", bits) }
	return page.Chart{Title: "Filter bits per key, by level", Groups: groups, Series: []page.Series{bits}, Label: label}
}

func ratesChart(levels []level) page.Chart {
	var groups []string
	expected := page.Series{Name: "expected", Color: page.Gray}
	measured := page.Series{Name: "measured", Color: page.Blue}
	for _, l := range levels {
		groups = append(groups, l.name())
		expected.Y = append(expected.Y, l.ExpectedRate)
		measured.Y = append(measured.Y, l.MeasuredRate)
	}
	return page.Chart{Title: "False-positive rate by level", Groups: groups, Series: []page.Series{expected, measured}, Label: rate}
}

func (s *sweep) page() *page.Page {
	featured := s.featured()
	shares := s.shareNames()
	rates := page.Chart{Title: "Measured and expected false positives", X: "bits per key", Y: "false positives per absent key, %", Log: true}
	memory := page.Chart{
		Title: "Reads avoided by filter memory, with " + shares[len(shares)-1] + " absent keys",
		X:     "filter memory, KiB", Y: "reads avoided, %",
	}
	colors := map[filterblock.Kind]page.Color{filterblock.KindBloom: page.Orange, filterblock.KindRibbon: page.Blue}
	for _, kind := range s.kinds {
		var bits, expected, measured, kib, avoided []float64
		for _, t := range s.trialsOf(kind) {
			bits = append(bits, t.BitsPerKey)
			expected = append(expected, 100*t.Expected)
			measured = append(measured, 100*t.Measured)
			kib = append(kib, float64(t.FilterBytes)/1024)
			avoided = append(avoided, 100*t.Avoided[len(t.Avoided)-1])
		}
		name := title(string(kind))
		rates.Series = append(rates.Series,
			page.Series{Name: name + ", expected", X: bits, Y: expected, Color: colors[kind], Line: true},
			page.Series{Name: name + ", measured", X: bits, Y: measured, Color: colors[kind], Dots: true})
		memory.Series = append(memory.Series, page.Series{Name: name, X: kib, Y: avoided, Color: colors[kind], Line: true, Dots: true})
	}
	rates.Series = append(rates.Series, page.Series{
		Name: "target", X: []float64{s.bits[0], s.bits[len(s.bits)-1]}, Y: []float64{100 * s.Target, 100 * s.Target},
		Color: page.Gray, Line: true,
	})
	byShare := page.Chart{
		Title: fmt.Sprintf("Reads that %v avoids", featured.Policy), Label: percent,
		Series: []page.Series{{Y: featured.Avoided, Color: page.Blue}},
	}
	for _, share := range shares {
		byShare.Groups = append(byShare.Groups, share+" absent keys")
	}
	byLevel := ratesChart(featured.levels)
	byLevel.Title += fmt.Sprintf(", with %v", featured.Policy)
	return &page.Page{
		Title: "Choosing a filter setting", Lead: strings.Split(s.headline(), "\n"), Setup: s.setup(),
		Charts:    []page.Chart{rates, memory, byShare, byLevel},
		TreeTitle: fmt.Sprintf("The LSM tree with %v", featured.Policy), Tree: tree(featured.levels, featured.tables),
		Tables: []page.Table{
			{Title: "Settings", Rows: s.trialRows(), Note: targetNote, Groups: []page.Group{
				{Span: 1}, {Title: "False positives", Span: 2}, {Title: "Reads avoided, by % absent keys", Span: len(s.AbsentShares)},
			}},
			{Title: "Where filters do not help", Rows: s.noBenefitRows()},
		},
	}
}

// tree lists the runs in the order that a lookup visits them.
func tree(levels []level, tables []manifest.Table) (drawing []page.Level) {
	for _, l := range levels {
		byRun := map[uint64][]page.Box{}
		for _, t := range tables {
			if t.Level == l.Level {
				byRun[runOf(t)] = append(byRun[runOf(t)], page.Box{First: t.Smallest, Last: t.Largest, Size: byteSize(t.Size)})
			}
		}
		drawn := page.Level{
			Name:   l.name(),
			Detail: fmt.Sprintf("%s, %s, %.1f bits per key", plural(l.Tables, "table"), plural(l.Keys, "key"), l.BitsPerKey),
		}
		for _, run := range slices.Backward(slices.Sorted(maps.Keys(byRun))) {
			drawn.Runs = append(drawn.Runs, byRun[run])
		}
		drawing = append(drawing, drawn)
	}
	return drawing
}

// runOf tells apart the runs of a level. The newest has the highest number.
func runOf(t manifest.Table) uint64 {
	if t.Level > 0 {
		return 0
	}
	return cmp.Or(t.Run, t.Number)
}
