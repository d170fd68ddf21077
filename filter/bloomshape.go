package filter

import (
	"math"
	"sort"
)

const (
	// One line serves rates down to this for at most 12% over the textbook size.
	lowestLineRate = 7e-4
	maxSpread      = 8
)

// bloomShape is the geometry of a Bloom or a Counting filter: an item sets
// probes bits in each of spread lines.
type bloomShape struct{ capacity, lines, spread, probes int }

// newBloomShape returns a shape that keeps the rate at capacity.
func newBloomShape(capacity int, rate float64, bytesPerLine int) (bloomShape, error) {
	rate, err := usableRate(capacity, rate)
	if err != nil {
		return bloomShape{}, err
	}
	rate = min(rate, 0.5) // which one probe gives already
	s := bloomShape{capacity: capacity, spread: 1}
	for lowest := lowestLineRate; rate < lowest; lowest *= lowestLineRate {
		s.spread++
	}
	// The margin is for filters that chance makes a little worse than the mean.
	perLine := math.Pow(0.97*rate, 1/float64(s.spread))
	// Dropping a quarter of the textbook's probes costs about 2% in size. With
	// 0.75, some round rates would fall where processors may round differently.
	s.probes = int(math.Ceil(-0.74 * math.Log2(perLine)))
	// lineRate takes lines of equal load to be equally full. This bounds what
	// their differences add.
	uneven := math.Exp(float64(s.probes*(s.probes-1)) / (4 * lineBits))

	// A line's load goes in whole steps, so that the last digits of Exp and Log,
	// which differ among processors, do not reach the size.
	const stepsPerItem = 8
	steps := int64(sort.Search(stepsPerItem*lineBits, func(steps int) bool {
		return lineRate(float64(steps+1)/stepsPerItem, s.probes)*uneven > perLine
	}))
	lines := (int64(capacity)*int64(s.spread)*stepsPerItem + steps - 1) / steps
	if lines > maxBytes/int64(bytesPerLine) {
		return bloomShape{}, ErrTooLarge
	}
	s.lines = int(lines)
	return s, nil
}

func (s bloomShape) encode(e *encoder) { e.ints(s.capacity, s.lines, s.spread, s.probes) }

func decodeBloomShape(d *decoder, bytesPerLine int) bloomShape {
	return bloomShape{
		capacity: d.int("capacity", 1, math.MaxInt),
		lines:    d.int("line count", 1, maxBytes/bytesPerLine),
		spread:   d.int("spread", 1, maxSpread),
		probes:   d.int("probe count", 1, maxProbes),
	}
}
