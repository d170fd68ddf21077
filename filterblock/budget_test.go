package filterblock

import (
	"math"
	"testing"
)

func TestBitsFor(t *testing.T) {
	const plenty = 1 << 40 // entries elsewhere that have spent nothing
	for name, c := range map[string]struct {
		policy Policy
		at     Placement
		want   float64
	}{
		"overlaps nothing": {Bloom(10), Placement{Entries: 1000, OtherRuns: []int64{0}, StoreEntries: plenty}, 10},
		"equal runs":       {Bloom(10), Placement{Entries: 1000, OtherRuns: []int64{1000, 1000}, StoreEntries: plenty}, 10},
		// w = 0.1 and H = 0.3251, so 10 + (2.3026 - 0.3251) / 0.4805.
		"small run":       {Bloom(10), Placement{Entries: 100, OtherRuns: []int64{900}, StoreEntries: plenty}, 14.116},
		"large run":       {Bloom(10), Placement{Entries: 900, OtherRuns: []int64{100}}, 9.543},
		"small in Ribbon": {Ribbon(10), Placement{Entries: 100, OtherRuns: []int64{900}, StoreEntries: plenty}, 12.853},
		"budget is tight": {Bloom(10), Placement{Entries: 100, OtherRuns: []int64{900}, StoreEntries: 900, StoreFilterBytes: 1150}, 11.3},
		"budget is spent": {Bloom(10), Placement{Entries: 100, OtherRuns: []int64{900}, StoreEntries: 900, StoreFilterBytes: 9000}, 10},
		"no filter":       {None(), Placement{Entries: 100, OtherRuns: []int64{900}}, 0},
	} {
		if got := c.policy.BitsFor(c.at); math.Abs(got-c.want) > 0.001 {
			t.Errorf("%s: got %.3f bits, want %v", name, got, c.want)
		}
	}
}
