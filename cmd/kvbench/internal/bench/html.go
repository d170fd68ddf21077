package bench

import (
	"fmt"
	"strconv"

	"github.com/siftkv/siftkv/cmd/kvbench/internal/page"
	"github.com/siftkv/siftkv/manifest"
)

func (r *report) page() *page.Page {
	reads := page.Chart{Title: "Blocks read", Y: "reads per lookup", Series: []page.Series{{Name: "filters off"}, {Name: "filters on"}}}
	speed := page.Chart{Title: "Throughput", Y: "thousand lookups per second", Series: []page.Series{{Name: "filters off"}, {Name: "filters on"}}}
	passes := page.Table{Title: "The same lookups, with filters off and on", Rows: r.passRows(), Note: r.note()}
	for _, c := range r.comparisons() {
		passes.Groups = append(passes.Groups, page.Group{Title: c.title(), Span: 2})
		reads.Groups = append(reads.Groups, c.noun+"s")
		speed.Groups = append(speed.Groups, c.noun+"s")
		for i, p := range []pass{c.Off, c.On} {
			reads.Series[i].Y = append(reads.Series[i].Y, ratio(p.BlockReads, p.Lookups))
			speed.Series[i].Y = append(speed.Series[i].Y, p.LookupsPerSecond/1000)
		}
	}
	p := &page.Page{
		Headline: r.headline(), Setup: r.setup(), Charts: []page.Chart{reads, speed}, Tables: []page.Table{passes},
		TreeTitle: "The LSM tree", Tree: tree(r.Levels, r.tables),
	}
	if len(r.Levels) > 0 {
		p.Charts = append(p.Charts, levelCharts(r.Levels)...)
		p.Tables = append(p.Tables, page.Table{Title: "Levels", Rows: r.levelRows()})
	}
	return p
}

func levelCharts(levels []level) []page.Chart {
	var names []string
	var bits, expected, measured []float64
	for _, l := range levels {
		names = append(names, "level "+strconv.Itoa(l.Level))
		bits = append(bits, l.BitsPerKey)
		expected = append(expected, 100*l.ExpectedRate)
		measured = append(measured, 100*l.MeasuredRate)
	}
	return []page.Chart{
		{Title: "Filter bits per key, by level", Y: "bits per key", Groups: names, Series: []page.Series{{Name: "filters", Y: bits}}},
		{Title: "False positives by level", Y: "% of tables without the key", Groups: names,
			Series: []page.Series{{Name: "expected", Y: expected}, {Name: "measured", Y: measured}}},
	}
}

func (s *sweep) page() *page.Page {
	featured := s.featured()
	rates := page.Chart{Title: "Measured and expected false positives", X: "bits per key", Y: "false positives per absent key, %", Log: true}
	memory := page.Chart{
		Title: "Reads avoided by filter memory, with " + exactPercent(s.AbsentShares[len(s.AbsentShares)-1]) + " absent keys",
		X:     "filter memory, KiB", Y: "reads avoided, %",
	}
	for i, kind := range s.kinds {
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
			page.Series{Name: name + ", expected", X: bits, Y: expected, Color: i, Line: true},
			page.Series{Name: name + ", measured", X: bits, Y: measured, Color: i, Dots: true})
		memory.Series = append(memory.Series, page.Series{Name: name, X: kib, Y: avoided, Color: i, Line: true, Dots: true})
	}
	rates.Series = append(rates.Series, page.Series{
		Name: "target", X: []float64{s.bits[0], s.bits[len(s.bits)-1]}, Y: []float64{100 * s.Target, 100 * s.Target},
		Color: len(s.kinds), Line: true,
	})
	shares := page.Chart{
		Title: fmt.Sprintf("Reads that %v avoids, by share of absent keys", featured.Policy), Y: "reads avoided, %",
		Series: []page.Series{{Name: featured.Policy.String()}},
	}
	for i, share := range s.AbsentShares {
		shares.Groups = append(shares.Groups, exactPercent(share))
		shares.Series[0].Y = append(shares.Series[0].Y, 100*featured.Avoided[i])
	}
	byLevel := levelCharts(featured.levels)[1]
	byLevel.Title += fmt.Sprintf(", with %v", featured.Policy)
	return &page.Page{
		Headline: s.headline(), Setup: s.setup(), Charts: []page.Chart{rates, memory, shares, byLevel},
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
func tree(levels []level, tables []manifest.Table) (runs []page.Run) {
	for _, l := range levels {
		run := page.Run{
			Name:   "Level " + strconv.Itoa(l.Level),
			Detail: fmt.Sprintf("%s, %s, %.1f bits per key", plural(l.Tables, "table"), plural(l.Keys, "key"), l.BitsPerKey),
		}
		for _, t := range tables {
			if t.Level == l.Level {
				run.Boxes = append(run.Boxes, page.Box{First: t.Smallest, Last: t.Largest, Size: byteSize(t.Size)})
			}
		}
		runs = append(runs, run)
	}
	return runs
}
