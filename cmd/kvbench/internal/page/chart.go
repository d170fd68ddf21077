package page

import (
	"cmp"
	"slices"
)

// Chart is a bar chart if it has Groups, and otherwise a line or scatter chart.
// Its legend is drawn above it, where it cannot cover the data.
type Chart struct {
	Title  string
	Series []Series

	// Each group has one bar for each series, and Label gives the text at a bar's end.
	Groups []string
	Label  func(float64) string

	X, Y string // the titles of a line chart's axes
	Log  bool   // use a logarithmic Y axis
}

// Series is one Y for each of the chart's groups, or for each X.
type Series struct {
	Name       string
	X, Y       []float64
	Color      Color
	Line, Dots bool
}

// Color is a colour in CSS.
type Color string

// These can be told apart without full colour vision.
const (
	Orange Color = "#e69f00"
	Blue   Color = "#0072b2"
	Green  Color = "#009e73"
	Gray   Color = "#888888"
)

// Lengths are in the units of the SVG's viewBox, which are about a pixel.
const (
	chartWidth     = 400
	barHeight      = 18 // with the gap below it
	barLabelWidth  = 92
	groupTitleSize = 24
)

type barChart struct {
	Width, Height float64
	Groups        []label
	Bars          []bar
}

type label struct {
	X, Y float64
	Text string
}

type bar struct {
	Y, Width float64
	Color    Color
	Label    string
}

// drawBars lays the bars out horizontally, so that long names fit on a phone.
func drawBars(c Chart) barChart {
	var longest float64
	for _, s := range c.Series {
		longest = max(longest, slices.Max(s.Y))
	}
	scale := (chartWidth - barLabelWidth) / cmp.Or(longest, 1)
	chart := barChart{Width: chartWidth}
	for i, name := range c.Groups {
		chart.Height += groupTitleSize
		chart.Groups = append(chart.Groups, label{Y: chart.Height, Text: name})
		for _, s := range c.Series {
			width := max(1, scale*s.Y[i]) // even 0 shows its series' colour
			chart.Bars = append(chart.Bars, bar{Y: chart.Height, Width: width, Color: s.Color, Label: c.Label(s.Y[i])})
			chart.Height += barHeight
		}
	}
	return chart
}
