package filter

import (
	"strconv"
	"testing"
)

// Here the later layers' shares of the rate are under what 64-bit hashes allow.
func TestGrowthGoesOnAtALowRate(t *testing.T) {
	const rate, count = 1e-12, 200_000
	bloom, err := NewScalable(100, rate)
	if err != nil {
		t.Fatal(err)
	}
	cuckoo, err := NewCuckooWith(CuckooOptions{Capacity: 100, Rate: rate, Expansion: 2})
	if err != nil {
		t.Fatal(err)
	}
	for i := range count {
		item := []byte(strconv.Itoa(i))
		if _, err := bloom.TryAdd(item); err != nil {
			t.Fatalf("Scalable refused item %d: %v", i, err)
		}
		if err := cuckoo.Add(item); err != nil {
			t.Fatalf("Cuckoo refused item %d: %v", i, err)
		}
	}
	for i := range 2 * count {
		item, added := strconv.Itoa(i), i < count
		if b, c := bloom.MayContainString(item), cuckoo.MayContainString(item); b != added || c != added {
			t.Fatalf("item %d: Scalable says %v, and Cuckoo %v", i, b, c)
		}
	}
}
