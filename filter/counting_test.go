package filter

import (
	"bytes"
	"testing"
)

func TestCountingDeletesLeaveTheRest(t *testing.T) {
	for _, rate := range []float64{0.1, 1e-5} {
		f := must(NewCounting(4000, rate))
		fill(t, f, 0, 2000)
		half := f.Clone()
		fill(t, f, 1000, 3000)
		for i := 1000; i < 3000; i++ {
			if !f.DeleteHash(hashOf(i)) {
				t.Fatalf("item %d is lost", i)
			}
		}
		if !bytes.Equal(f.counters, half.counters) {
			t.Errorf("at %v, the deletes did not undo the adds", rate)
		}
	}
}

func TestCountersNeverWrap(t *testing.T) {
	f := must(NewCounting(50, 0.01))
	fill(t, f, 0, 50)
	for range 300 {
		fill(t, f, 0, 1)
		wantAll(t, f, 0, 50)
	}
	for range 300 {
		f.DeleteHash(hashOf(0))
		wantAll(t, f, 0, 50)
	}
	// Deleting what was never added may hide items, but only lowers counters.
	f = must(NewCounting(1, 0.01))
	fill(t, f, 0, 200)
	for i := range 5000 {
		before := bytes.Clone(f.counters)
		f.DeleteHash(hashOf(-i))
		for j, pair := range f.counters {
			if pair>>4 > before[j]>>4 || pair&maxCount > before[j]&maxCount {
				t.Fatalf("counters went from %#x to %#x", before[j], pair)
			}
		}
	}
}
