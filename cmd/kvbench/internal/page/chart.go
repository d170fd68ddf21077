package page

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"html/template"
	"image/color"
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	vgdraw "gonum.org/v1/plot/vg/draw"
)

// Chart is a bar chart if it has Groups, and otherwise a line or scatter chart.
type Chart struct {
	Title, X, Y string
	Log         bool // use a logarithmic Y axis; not for bars
	Groups      []string
	Series      []Series
}

// Series is one Y for each of the chart's groups, or for each X.
type Series struct {
	Name       string
	X, Y       []float64
	Color      int // an index into the palette; bars are coloured in order
	Line, Dots bool
}

// These can be told apart without full colour vision.
var palette = []color.RGBA{{0xe6, 0x9f, 0x00, 0xff}, {0x00, 0x72, 0xb2, 0xff}, {0x88, 0x88, 0x88, 0xff}}

const chartWidth, chartHeight = 360, 230 // in points

// svg returns the chart as a data URL for an img element, where no label can act as markup.
func svg(c Chart) (template.URL, error) {
	p := plot.New()
	p.X.Label.Text = c.X
	p.Y.Label.Text = c.Y
	for _, style := range []*text.Style{&p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label, &p.Legend.TextStyle} {
		style.Font.Variant = "Sans"
		style.Font.Size = 10
	}
	p.Y.Tick.Marker = plot.TickerFunc(roundTicks)
	p.Legend.Padding = 3
	grid := plotter.NewGrid()
	grid.Vertical.Color = nil
	grid.Horizontal.Color = color.Gray{Y: 0xd0}
	p.Add(grid)
	add := c.addLines
	if len(c.Groups) > 0 {
		add = c.addBars
	}
	if err := add(p); err != nil {
		return "", fmt.Errorf("chart %q: %w", c.Title, err)
	}
	canvas, err := p.WriterTo(chartWidth, chartHeight, "svg")
	if err != nil {
		return "", err
	}
	var image strings.Builder
	_, err = canvas.WriteTo(&image)
	return template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString([]byte(image.String()))), err
}

func (c Chart) addBars(p *plot.Plot) error {
	width := min(44, chartWidth/2/vg.Length(len(c.Groups)*len(c.Series)))
	for i, s := range c.Series {
		bars, err := plotter.NewBarChart(plotter.Values(s.Y), width)
		if err != nil {
			return err
		}
		bars.Color = palette[i+2-len(c.Series)]
		bars.LineStyle.Width = 0
		bars.Offset = width * (vg.Length(i) - vg.Length(len(c.Series)-1)/2)
		p.Add(bars)
		if len(c.Series) > 1 {
			p.Legend.Add(s.Name, bars)
		}
	}
	p.NominalX(c.Groups...)
	p.X.Min = -0.3
	p.X.Max = float64(len(c.Groups)) - 0.7
	if len(c.Series) > 1 {
		p.Y.Max *= 1.25 // leaves room for the legend
		p.Legend.Top = true
	}
	p.Y.Max = cmp.Or(p.Y.Max, 1)
	return nil
}

func (c Chart) addLines(p *plot.Plot) error {
	for _, s := range c.Series {
		var xys plotter.XYs
		for i, y := range s.Y {
			if c.Log {
				y = math.Log10(y) // plot.LogScale misplaces the axis, and panics at 0
			}
			if !math.IsInf(y, 0) {
				xys = append(xys, plotter.XY{X: s.X[i], Y: y})
			}
		}
		if len(xys) == 0 {
			continue
		}
		line, dots, err := plotter.NewLinePoints(xys)
		if err != nil {
			return err
		}
		line.Color = palette[s.Color]
		line.Width = 1.5
		dots.Color = palette[s.Color]
		dots.Shape = vgdraw.CircleGlyph{}
		dots.Radius = 3
		var sample []plot.Thumbnailer
		if s.Line {
			p.Add(line)
			sample = append(sample, line)
		}
		if s.Dots {
			p.Add(dots)
			sample = append(sample, dots)
		}
		p.Legend.Add(s.Name, sample...)
	}
	if c.Log {
		p.Y.Min = math.Ceil(p.Y.Min) - 1
		p.Y.Max = math.Ceil(p.Y.Max)
		p.Y.Tick.Marker = plot.TickerFunc(decades)
		p.Legend.Left = true // rates fall to the right
	}
	return nil
}

// roundTicks labels the multiples of 1, 2 or 5 times a power of ten.
func roundTicks(low, high float64) (ticks []plot.Tick) {
	step := math.Pow(10, math.Floor(math.Log10(high-low))) / 5
	for _, factor := range []float64{2.5, 2, 2} {
		if (high-low)/step > 7 {
			step *= factor
		}
	}
	for i := math.Ceil(low / step); i*step <= high && len(ticks) < 10; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: strconv.FormatFloat(i*step, 'g', 8, 64)})
	}
	return ticks
}

// decades labels an axis of logarithms.
func decades(low, high float64) (ticks []plot.Tick) {
	for e := low; e <= high; e++ {
		ticks = append(ticks, plot.Tick{Value: e, Label: strconv.FormatFloat(math.Pow(10, e), 'g', 4, 64)})
	}
	return ticks
}
