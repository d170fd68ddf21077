package filter

import (
	"errors"
	"fmt"
	"math"
)

const (
	maxBytes     = min(64<<30, math.MaxInt) // of one filter, or one layer of a growing one
	maxLayers    = 1 << 16
	maxExpansion = 1 << 15
)

var (
	// ErrFull reports an add that was refused because the filter holds its
	// capacity and cannot grow. The filter is unchanged.
	ErrFull = errors.New("filter is full")
	// ErrTooLarge reports a filter or layer of over 64 GiB, or of over 2 GiB on
	// a 32-bit platform.
	ErrTooLarge = errors.New("filter is too large")
)

// usableRate checks a request, and returns its rate minus the false positives
// that collisions of the full 64-bit hash cause.
func usableRate(capacity int, rate float64) (float64, error) {
	collisions := float64(capacity) / (1 << 64)
	switch {
	case capacity < 1:
		return 0, fmt.Errorf("filter capacity %d is below 1", capacity)
	case !(rate > 0 && rate < 1):
		return 0, fmt.Errorf("filter rate %v is not between 0 and 1", rate)
	case int64(capacity) > 8*maxBytes:
		return 0, ErrTooLarge
	case rate < lowestRate(float64(capacity)):
		return 0, fmt.Errorf("filter rate %v is too low for %d items with 64-bit hashes", rate, capacity)
	}
	return rate - collisions, nil
}

// lowestRate is 16 times the rate of hash collisions. A later layer whose share
// would be lower uses this rate, since refusing to grow would be far worse.
func lowestRate(capacity float64) float64 { return capacity / (1 << 60) }

// layerRate returns layer i's share of a filter's rate. The shares 1/2, 1/6,
// 1/12, ... sum to 1, and unlike halving they cost late layers few extra bits.
func layerRate(rate float64, expansion, i int) float64 {
	if expansion == 0 {
		return rate
	}
	return rate / (float64(i+1) * float64(i+2))
}

func checkRange(name string, value, most int) error {
	if value < 0 || value > most {
		return fmt.Errorf("filter %s %d is not between 0 and %d", name, value, most)
	}
	return nil
}

// GrowthHook is called with the number of bytes by which an add is about to
// increase a filter's Size.
// If it returns an error, the add is refused with that error.
type GrowthHook func(bytes int64) error

func (h GrowthHook) call(bytes int64) error {
	if h == nil {
		return nil
	}
	return h(bytes)
}
