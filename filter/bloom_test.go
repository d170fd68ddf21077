package filter

import (
	"errors"
	"io"
	"math"
	"sync"
	"testing"
)

func TestBloomIsWithinTwelvePercentOfTheTextbookSize(t *testing.T) {
	const n = 100_000
	for rate := 0.5; rate > 1e-12; rate *= 0.97 {
		textbook := n * -math.Log(rate) / (math.Ln2 * math.Ln2) / 8
		if ratio := float64(must(BloomSize(n, rate))) / textbook; ratio < 1 || ratio > 1.12 {
			t.Errorf("at %g it takes %.3f of the textbook size", rate, ratio)
		}
	}
	if got, want := must(NewBloom(n, 0.01)).Size(), must(BloomSize(n, 0.01)); got != want {
		t.Errorf("it takes %d bytes, not %d", got, want)
	}
}

func TestBloomKnowsItsRateAndItemCount(t *testing.T) {
	for _, rate := range []float64{0.1, 1e-4} {
		f, added := must(NewBloom(10_000, rate)), 0
		if f.Rate() != 0 || f.EstimateLen() != 0 {
			t.Errorf("empty, it has a rate of %v and %d items", f.Rate(), f.EstimateLen())
		}
		for _, n := range []int{10, 10_000, 30_000} {
			fill(t, f, added/2, n)
			if added = n; math.Abs(float64(f.EstimateLen()-n)) > 0.02*float64(n) {
				t.Errorf("it estimates %d items as %d", n, f.EstimateLen())
			}
		}
		if got, want := f.Rate(), measureRate(f, 50_000); math.Abs(got-want) > 0.06*want {
			t.Errorf("it expects a rate of %v, and has %v", got, want)
		}
	}
	full := must(NewBloom(1, 0.1))
	if fill(t, full, 0, 10_000); full.Rate() != 1 || full.EstimateLen() != math.MaxInt {
		t.Errorf("full, it has a rate of %v and %d items", full.Rate(), full.EstimateLen())
	}
}

func TestUnionAndClone(t *testing.T) {
	a, b, both := must(NewBloom(2000, 1e-5)), must(NewBloom(2000, 1e-5)), must(NewBloom(2000, 1e-5))
	fill(t, a, 0, 1000)
	fill(t, b, 1000, 2000)
	fill(t, both, 0, 2000)
	union := a.Clone()
	if err := errors.Join(union.Union(b), union.Union(union)); err != nil || !union.Equal(both) || a.Equal(both) || b.Equal(both) {
		t.Errorf("the union is wrong, or changed its parts: %v", err)
	}
	for _, other := range []*Bloom{nil, {}, must(NewBloom(3000, 1e-5)), must(NewBloom(2000, 0.01))} {
		if err := a.Union(other); !errors.Is(err, ErrIncompatible) {
			t.Errorf("got %v", err)
		}
	}
}

func TestBloomFromManyGoroutines(t *testing.T) {
	const workers, each = 8, 2000
	shared, alone := must(NewBloom(workers*each, 1e-4)), must(NewBloom(workers*each, 1e-4))
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			for i := w * each; i < (w+1)*each; i++ {
				if shared.AddHash(hashOf(i)); !shared.MayContainHash(hashOf(i)) {
					t.Errorf("item %d is lost", i)
				}
			}
			if _, err := shared.WriteTo(io.Discard); err != nil || shared.Union(shared.Clone()) != nil || shared.Rate() == 0 {
				t.Errorf("reading it whole: %v", err)
			}
		})
	}
	wg.Wait()
	if fill(t, alone, 0, workers*each); !shared.Equal(alone) {
		t.Error("bits were lost")
	}
}

// A large filter's rate is that of its lines, so it is enough to fill and to ask
// the last thousand, with the hashes that lead there.
func TestRateAboveTwoToThe32Bits(t *testing.T) {
	f := must(NewBloom(500_000_000, 0.01))
	lines := len(f.bits.lines)
	if 8*f.Size() < 1<<32 {
		t.Fatalf("it has only %d bytes", f.Size())
	}
	atTheEnd := func(i int) uint64 { return ^reduce64(hashOf(i), math.MaxUint64/uint64(lines)*1000) }
	for i := range int(1000 * int64(f.Capacity()) / int64(lines)) {
		if f.AddHash(atTheEnd(i)); !f.MayContainHash(atTheEnd(i)) {
			t.Fatalf("item %d is lost", i)
		}
	}
	passed := 0
	for i := range 200_000 {
		if f.MayContainHash(atTheEnd(-1 - i)) {
			passed++
		}
	}
	if passed < 1800 || passed > 2150 || f.bits.lines[lines-1] == (line{}) {
		t.Errorf("%d false positives, want about 2000", passed)
	}
}
