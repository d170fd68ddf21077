package filter

import (
	"math"
	"sort"
)

const (
	// Down to this rate, one line per item takes at most 12% more memory than a
	// standard Bloom filter. Lower rates use several lines per item.
	lowestLineRate  = 7e-4
	maxLinesPerItem = 8
)

// bloomShape is the geometry of a Bloom or a Counting filter: an item sets
// probes bits in each of linesPerItem lines.
type bloomShape struct{ capacity, lines, linesPerItem, probes int }

// newBloomShape returns a shape that keeps the rate at capacity.
func newBloomShape(capacity int, rate float64, bytesPerLine int) (bloomShape, error) {
	rate, err := usableRate(capacity, rate)
	if err != nil {
		return bloomShape{}, err
	}
	rate = min(rate, 0.5) // a single probe already achieves this
	s := bloomShape{capacity: capacity, linesPerItem: 1}
	for lowest := lowestLineRate; rate < lowest; lowest *= lowestLineRate {
		s.linesPerItem++
	}
	// The 3% margin allows for a filter that is worse than average by chance.
	perLine := math.Pow(0.97*rate, 1/float64(s.linesPerItem))
	// Using a quarter fewer probes than the optimum costs about 2% in size. The
	// factor is not 0.75 because some common rates would then land on a whole
	// number, which processors may round differently.
	s.probes = int(math.Ceil(-0.74 * math.Log2(perLine)))
	// lineRate assumes that lines with equally many items have equally many bits
	// set. This factor bounds the error of that assumption.
	uneven := math.Exp(float64(s.probes*(s.probes-1)) / (4 * lineBits))

	// The items per line are searched in whole steps, so that the last digits of
	// Exp and Log, which differ among processors, do not affect the size.
	const stepsPerItem = 8
	steps := int64(sort.Search(stepsPerItem*lineBits, func(steps int) bool {
		return lineRate(float64(steps+1)/stepsPerItem, s.probes)*uneven > perLine
	}))
	lines := (int64(capacity)*int64(s.linesPerItem)*stepsPerItem + steps - 1) / steps
	if lines > maxBytes/int64(bytesPerLine) {
		return bloomShape{}, ErrTooLarge
	}
	s.lines = int(lines)
	return s, nil
}

func (s bloomShape) encode(e *encoder) { e.ints(s.capacity, s.lines, s.linesPerItem, s.probes) }

func decodeBloomShape(d *decoder, bytesPerLine int) bloomShape {
	return bloomShape{
		capacity:     d.int("capacity", 1, math.MaxInt),
		lines:        d.int("line count", 1, maxBytes/bytesPerLine),
		linesPerItem: d.int("lines per item", 1, maxLinesPerItem),
		probes:       d.int("probe count", 1, maxProbes),
	}
}
