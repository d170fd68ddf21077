package page

import (
	"bytes"
	"slices"
	"strconv"
)

// Run is one level of the tree.
type Run struct {
	Name, Detail string
	Boxes        []Box
}

// Box is one table.
type Box struct {
	First, Last []byte
	Size        string
}

type drawnRun struct {
	Name, Detail string
	First, Last  string
	Rows         [][]drawnBox // more than one where tables overlap, as on level 0
}

type drawnBox struct {
	Left, Width       float64 // in percent
	First, Last, Size string
}

// drawTree places the tables along the key order. Keys have no distance, so the
// scale takes one step at each table's first key.
func drawTree(runs []Run) (drawn []drawnRun) {
	var steps [][]byte
	for _, run := range runs {
		for _, b := range run.Boxes {
			steps = append(steps, b.First)
		}
	}
	slices.SortFunc(steps, bytes.Compare)
	steps = slices.CompactFunc(steps, bytes.Equal)
	step := 100 / float64(len(steps))

	for _, run := range runs {
		boxes := slices.SortedFunc(slices.Values(run.Boxes), func(a, b Box) int { return bytes.Compare(a.First, b.First) })
		last := slices.MaxFunc(boxes, func(a, b Box) int { return bytes.Compare(a.Last, b.Last) }).Last
		d := drawnRun{Name: run.Name, Detail: run.Detail, First: quote(boxes[0].First), Last: quote(last)}
		for i, b := range boxes {
			if i == 0 || bytes.Compare(b.First, boxes[i-1].Last) <= 0 {
				d.Rows = append(d.Rows, nil)
			}
			left, _ := slices.BinarySearchFunc(steps, b.First, bytes.Compare)
			right, found := slices.BinarySearchFunc(steps, b.Last, bytes.Compare)
			if found {
				right++
			}
			row := &d.Rows[len(d.Rows)-1]
			*row = append(*row, drawnBox{float64(left) * step, float64(right-left) * step, quote(b.First), quote(b.Last), b.Size})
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
