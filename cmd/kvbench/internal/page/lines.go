package page

import (
	"math"
	"slices"
	"strconv"
)

// The edges of a line chart's plotting area. The labels go outside it.
const (
	plotLeft   = 58
	plotRight  = chartWidth - 22
	plotTop    = 30
	plotBottom = 220
	lineHeight = plotBottom + 44
)

type lineChart struct {
	Width, Height       float64
	Left, Right, Bottom float64
	XTitle, YTitle      string
	XTicks, YTicks      []tick
	Curves              []curve
}

type tick struct {
	At   float64
	Text string
}

type curve struct {
	Series
	Points []point
}

type point struct{ X, Y float64 }

func drawLines(c Chart) lineChart {
	var xs, ys []float64
	for _, s := range c.Series {
		xs = append(xs, s.X...)
		ys = append(ys, s.Y...)
	}
	x := linearAxis(xs)
	y := linearAxis(ys)
	if c.Log {
		y = logAxis(ys)
	}
	chart := lineChart{
		Width: chartWidth, Height: lineHeight, Left: plotLeft, Right: plotRight, Bottom: plotBottom,
		XTitle: c.X, YTitle: c.Y, XTicks: x.ticks(plotLeft, plotRight), YTicks: y.ticks(plotBottom, plotTop),
	}
	for _, s := range c.Series {
		drawn := curve{Series: s}
		for i := range s.Y {
			if c.Log && s.Y[i] == 0 {
				continue // it has no place on the axis
			}
			drawn.Points = append(drawn.Points, point{x.place(s.X[i], plotLeft, plotRight), y.place(s.Y[i], plotBottom, plotTop)})
		}
		chart.Curves = append(chart.Curves, drawn)
	}
	return chart
}

// axis runs from its first mark to its last. It has at least two.
type axis struct {
	marks []float64
	scale func(float64) float64
}

const maxMarks = 6

// linearAxis marks the multiples of 1, 2 or 5 times a power of ten.
func linearAxis(values []float64) axis {
	low := slices.Min(values)
	high := slices.Max(values)
	if low == high {
		low = 0
		high = max(high, 1)
	}
	step := math.Pow(10, math.Floor(math.Log10(high-low))) / 5
	for _, factor := range []float64{2.5, 2, 2} {
		if (high-low)/step >= maxMarks {
			step *= factor
		}
	}
	a := axis{scale: func(v float64) float64 { return v }}
	for i := math.Floor(low / step); i <= math.Ceil(high/step); i++ {
		a.marks = append(a.marks, i*step)
	}
	return a
}

// logAxis marks powers of ten.
func logAxis(values []float64) axis {
	positive := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return v == 0 })
	if len(positive) == 0 {
		positive = []float64{1}
	}
	low := int(math.Ceil(math.Log10(slices.Min(positive)))) - 1
	high := int(math.Ceil(math.Log10(slices.Max(positive))))
	step := (high-low)/(maxMarks+1) + 1
	a := axis{scale: math.Log10}
	for exponent := low; exponent < high+step; exponent += step {
		a.marks = append(a.marks, math.Pow10(exponent))
	}
	return a
}

// place returns a value's coordinate on an axis that is drawn from start to end.
func (a axis) place(value, start, end float64) float64 {
	low := a.scale(a.marks[0])
	high := a.scale(a.marks[len(a.marks)-1])
	return start + (end-start)*(a.scale(value)-low)/(high-low)
}

func (a axis) ticks(start, end float64) (ticks []tick) {
	for _, mark := range a.marks {
		ticks = append(ticks, tick{a.place(mark, start, end), strconv.FormatFloat(mark, 'g', 7, 64)})
	}
	return ticks
}
