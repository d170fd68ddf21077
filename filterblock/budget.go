package filterblock

import "math"

const (
	// maxExcess is how far over its budget the store may go by granting extra
	// bits. The promise is 5%; the rest is room for rounding, and for entries
	// that compaction drops later.
	maxExcess = 0.045
	// reservedExcess is the part of that which only runs with under a tenth of
	// the keys may use, because each bit saves more there.
	reservedExcess = 0.012
)

// Placement describes where in the tree a new table will be.
type Placement struct {
	Entries   int64   // in the new table
	OtherRuns []int64 // for each other run, its entries within the new table's key range

	StoreEntries     int64 // in all other tables
	StoreFilterBytes int64 // of all other tables
}

// BitsFor returns the bits per key that a new table should get.
//
// An absent key probes one filter in each run, and a false positive costs one
// read whether the run is large or small. Bits are cheaper in a small run, so
// the fewest reads come from making each run's rate proportional to its share w
// of the keys (Monkey: Dayan, Athanassoulis and Idreos, 2017). The logarithm of
// its rate is then ln(1/w) - H below that of the budget, where H = -Σ w ln w.
func (p Policy) BitsFor(at Placement) float64 {
	if p.kind == KindNone || at.Entries == 0 {
		return p.bitsPerKey
	}
	own := float64(at.Entries)
	total := own
	for _, n := range at.OtherRuns {
		total += float64(n)
	}
	entropy := own / total * math.Log(total/own)
	for _, n := range at.OtherRuns {
		if n > 0 {
			entropy += float64(n) / total * math.Log(total/float64(n))
		}
	}
	// One more bit per key divides the rate by e^(ln²2) in Bloom, and by 2 in Ribbon.
	logRatePerBit := math.Ln2 * math.Ln2
	if p.kind == KindRibbon {
		logRatePerBit = math.Ln2
	}
	ideal := p.bitsPerKey + (math.Log(total/own)-entropy)/logRatePerBit

	ceiling := 1 + maxExcess - reservedExcess*min(1, 10*own/total)
	allowed := ceiling*p.bitsPerKey*(float64(at.StoreEntries)+own) - 8*float64(at.StoreFilterBytes)
	return max(MinBitsPerKey, min(ideal, max(p.bitsPerKey, allowed/own), MaxBitsPerKey))
}
