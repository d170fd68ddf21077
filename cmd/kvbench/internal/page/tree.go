package page

import (
	"bytes"
	"slices"
	"strconv"
)

// Level is one level of the tree.
type Level struct {
	Name, Detail string
	Runs         [][]Box // newest first; only level 0 has more than one
}

// Box is one table.
type Box struct {
	First, Last []byte
	Size        string
}

type drawnLevel struct {
	Name, Detail string
	First, Last  string
	Rows         [][]drawnBox // one for each run
}

type drawnBox struct {
	Left, Width       float64 // in percent
	First, Last, Size string
}

// scale gives keys a position, although they have no distance. It takes one step
// at each table's first key.
type scale struct {
	firsts [][]byte
	edges  []float64 // in percent: where each step starts, and where the last one ends
}

// A step in which no table ends is this much as wide as the others. Otherwise runs
// that start a few keys apart would seem to cover different parts of the store.
const narrowStep = 0.02

func newScale(boxes []Box) *scale {
	s := &scale{edges: []float64{0}}
	for _, b := range boxes {
		s.firsts = append(s.firsts, b.First)
	}
	slices.SortFunc(s.firsts, bytes.Compare)
	s.firsts = slices.CompactFunc(s.firsts, bytes.Equal)
	widths := slices.Repeat([]float64{narrowStep}, len(s.firsts))
	for _, b := range boxes {
		widths[s.stepOf(b.Last)] = 1
	}
	var total float64
	for _, width := range widths {
		total += width
		s.edges = append(s.edges, total)
	}
	for i := range s.edges {
		s.edges[i] *= 100 / total
	}
	return s
}

func (s *scale) stepOf(key []byte) int {
	i, found := slices.BinarySearchFunc(s.firsts, key, bytes.Compare)
	if !found {
		i--
	}
	return i
}

func (s *scale) place(b Box) drawnBox {
	left := s.edges[s.stepOf(b.First)]
	right := s.edges[s.stepOf(b.Last)+1]
	return drawnBox{left, right - left, quote(b.First), quote(b.Last), b.Size}
}

// drawTree places the tables along the key order.
func drawTree(levels []Level) (drawn []drawnLevel) {
	var all []Box
	for _, level := range levels {
		all = append(all, slices.Concat(level.Runs...)...)
	}
	s := newScale(all)
	for _, level := range levels {
		boxes := slices.Concat(level.Runs...)
		first := slices.MinFunc(boxes, func(a, b Box) int { return bytes.Compare(a.First, b.First) }).First
		last := slices.MaxFunc(boxes, func(a, b Box) int { return bytes.Compare(a.Last, b.Last) }).Last
		d := drawnLevel{Name: level.Name, Detail: level.Detail, First: quote(first), Last: quote(last)}
		for _, run := range level.Runs {
			var row []drawnBox
			for _, b := range run {
				row = append(row, s.place(b))
			}
			d.Rows = append(d.Rows, row)
		}
		drawn = append(drawn, d)
	}
	return drawn
}

// quote returns a short, printable form of any key.
func quote(key []byte) string {
	const limit = 40
	if len(key) > limit {
		return strconv.Quote(string(key[:limit])) + "…"
	}
	return strconv.Quote(string(key))
}
