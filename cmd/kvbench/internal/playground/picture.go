package playground

import (
	"fmt"
	"slices"
	"strings"

	"github.com/siftkv/siftkv/filterblock"
)

// rowBits is the width of the grid in which a line is drawn. The SVG's view box,
// in page.html, has a unit for each bit.
const rowBits = 32

// picture is a table's Bloom filter, as a grid for each of its lines.
type picture struct {
	Summary string
	Lines   []string // for each line, an SVG path with a dot for each bit that is 1

	// What a lookup tested, if it asked this filter.
	ProbedLine int
	Probes     []probe

	bits []bool
}

// probe is one bit that a lookup tested.
type probe struct {
	Bit, X, Y int
	IsSet     bool
}

func drawFilter(table source) *picture {
	if table.filter == nil {
		return nil
	}
	p := &picture{bits: table.filter.Bits()}
	bitsPerKey := float64(len(p.bits)) / float64(len(table.Entries))
	p.Summary = fmt.Sprintf("%.1f bits per key, for %s false positives", bitsPerKey, percentage(table.filterRate))
	for line := range slices.Chunk(p.bits, filterblock.LineBits) {
		var path strings.Builder
		for bit, isSet := range line {
			if isSet {
				fmt.Fprintf(&path, "M%d %dh0", bit%rowBits, bit/rowBits)
			}
		}
		p.Lines = append(p.Lines, path.String())
	}
	return p
}

// mark notes the places of the bits that a lookup tested.
func (p *picture) mark(places []int) {
	for _, place := range places {
		bit := place % filterblock.LineBits
		p.ProbedLine = place / filterblock.LineBits
		p.Probes = append(p.Probes, probe{Bit: bit, X: bit % rowBits, Y: bit / rowBits, IsSet: p.bits[place]})
	}
}

func percentage(share float64) string {
	if share < 0.00001 {
		return "under 0.001%"
	}
	return fmt.Sprintf("%.2g%%", 100*share)
}
