package main

import (
	"fmt"
	"image/color"
	"os"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/siftkv/siftkv/benchmarks/internal/result"
)

// The chart has no background, and these mid-tones read on white and on black.
var (
	ink       = color.RGBA{0x76, 0x7d, 0x86, 0xff}
	barColors = []color.RGBA{{0x2f, 0x81, 0xf7, 0xff}, {0xd9, 0x82, 0x1e, 0xff}, {0x2a, 0xa1, 0x8a, 0xff}}
)

const (
	barWidth   vg.Length = 10
	margin     vg.Length = 4
	chartWidth vg.Length = 680
)

// chart has a group of bars for each work, with a bar for each key shape.
type chart struct {
	works           []string
	keys, valueSize int
}

func (c chart) save(results []result.Result, path string) error {
	tables := slices.DeleteFunc(result.Tables(results), func(t result.Table) bool {
		return t.Dataset.Keys != c.keys || t.Dataset.ValueSize != c.valueSize
	})
	if len(tables) == 0 {
		return fmt.Errorf("no results for %d keys with %d-byte values", c.keys, c.valueSize)
	}
	p := newPlot()
	for i, table := range tables {
		titles, ratios, err := c.ratios(table)
		if err != nil {
			return err
		}
		offset := barWidth * (vg.Length(len(tables)-1)/2 - vg.Length(i))
		if err := addBars(p, table.Dataset.Shape+" keys", ratios, offset, barColors[i%len(barColors)]); err != nil {
			return err
		}
		p.NominalY(titles...)
	}
	level, err := plotter.NewLine(plotter.XYs{{X: 1, Y: -0.5}, {X: 1, Y: float64(len(c.works)) - 0.5}})
	if err != nil {
		return err
	}
	level.Color = ink
	level.Dashes = []vg.Length{3, 3}
	p.Add(level)
	p.X.Max *= 1.08 // room for the longest bar's label
	return writeSVG(p, 50+barWidth*vg.Length(len(c.works)*(len(tables)+1)), path)
}

func writeSVG(p *plot.Plot, height vg.Length, path string) error {
	canvas := vgsvg.New(chartWidth, height)
	p.Draw(draw.Crop(draw.New(canvas), margin, -margin, margin, -margin))
	var svg strings.Builder
	if _, err := canvas.WriteTo(&svg); err != nil {
		return err
	}
	// Few readers have the font that the text was measured in; these have the same widths.
	portable := strings.ReplaceAll(svg.String(), "Liberation Sans", "Liberation Sans,Arial,Helvetica,sans-serif")
	return os.WriteFile(path, []byte(portable), 0o644)
}

// ratios lists the works from the bottom of the chart up.
func (c chart) ratios(table result.Table) (titles []string, ratios plotter.Values, err error) {
	for _, work := range slices.Backward(c.works) {
		var row result.Row
		if i := slices.IndexFunc(table.Rows, func(r result.Row) bool { return r.Work == work }); i >= 0 {
			row = table.Rows[i]
		}
		ratio, ok := row.VersusLSM()
		if !ok {
			return nil, nil, fmt.Errorf("%s: no results of both Sift and a peer for %s", table.Dataset, work)
		}
		titles = append(titles, row.Title)
		ratios = append(ratios, ratio)
	}
	return titles, ratios, nil
}

func newPlot() *plot.Plot {
	p := plot.New()
	p.BackgroundColor = nil
	p.X.Label.Text = "Speed-up over the best LSM peer (dashed line: equal)"
	p.X.Color = ink
	p.X.Tick.Color = ink
	for _, style := range []*text.Style{&p.X.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label, &p.Legend.TextStyle} {
		restyle(style, 12)
	}
	return p
}

func addBars(p *plot.Plot, name string, ratios plotter.Values, offset vg.Length, fill color.Color) error {
	bars, err := plotter.NewBarChart(ratios, barWidth)
	if err != nil {
		return err
	}
	bars.Horizontal, bars.Offset, bars.Color, bars.LineStyle.Width = true, offset, fill, 0

	var ends plotter.XYLabels
	for i, ratio := range ratios {
		ends.XYs = append(ends.XYs, plotter.XY{X: ratio, Y: float64(i)})
		ends.Labels = append(ends.Labels, fmt.Sprintf("%.2f", ratio))
	}
	labels, err := plotter.NewLabels(ends)
	if err != nil {
		return err
	}
	labels.Offset = vg.Point{X: 3, Y: offset}
	for i := range labels.TextStyle {
		restyle(&labels.TextStyle[i], 9)
		labels.TextStyle[i].YAlign = text.YCenter
	}
	p.Add(bars, labels)
	p.Legend.Add(name, bars)
	return nil
}

func restyle(style *text.Style, size vg.Length) {
	style.Color = ink
	style.Font = font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}
