package filter

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestRateAtCapacity(t *testing.T) {
	for _, k := range kinds {
		for _, rate := range []float64{0.5, 0.1, 0.01, 0.001, 0.0001} {
			const n = 30_011
			f := must(k.new(n, rate))
			fill(t, f, 0, n)
			wantAll(t, f, 0, n)
			wantRate(t, f, rate, int(min(400_000, 1000/rate)))
		}
	}
}

func TestLowRatesAtCapacity(t *testing.T) {
	skipUnlessLong(t)
	for _, k := range kinds {
		for _, rate := range []float64{1e-5, 1e-6} {
			f := must(k.new(200_003, rate))
			fill(t, f, 0, f.Capacity())
			wantRate(t, f, rate, int(200/rate))
		}
	}
}

func TestEverySmallCapacityWorks(t *testing.T) {
	for _, k := range kinds {
		for n := 1; n < 130; n++ {
			f := must(k.new(n, []float64{0.999, 0.3, 0.01, 1e-6, 1e-12}[n%5]))
			fill(t, f, 0, n)
			wantAll(t, f, 0, n)
		}
	}
}

func TestBadParametersGiveErrors(t *testing.T) {
	for _, k := range kinds {
		for _, n := range []int{0, -1, math.MinInt} {
			if _, err := k.new(n, 0.01); err == nil {
				t.Errorf("%s accepts a capacity of %d", k.name, n)
			}
		}
		for _, rate := range []float64{0, 1, -0.1, 2, 1e-30, math.SmallestNonzeroFloat64, math.NaN(), math.Inf(1)} {
			if _, err := k.new(100, rate); err == nil {
				t.Errorf("%s accepts a rate of %v", k.name, rate)
			}
		}
		for _, n := range []int{min(1<<38, math.MaxInt), math.MaxInt} {
			if _, err := k.new(n, 0.001); !errors.Is(err, ErrTooLarge) {
				t.Errorf("%s of %d: %v", k.name, n, err)
			}
		}
	}
}

func TestZeroValuesHideNothing(t *testing.T) {
	for _, k := range kinds {
		f := k.zero()
		f.MayContainString("a")
		if set, ok := f.(Set); ok {
			if set.AddHash(1); !set.MayContainHash(1) {
				t.Errorf("%s lost an item", k.name)
			}
		}
		if _, err := f.MarshalBinary(); err == nil || f.Size() != 0 || f.Capacity() != 0 {
			t.Errorf("%s: saving gives %v; size %d, capacity %d", k.name, err, f.Size(), f.Capacity())
		}
	}
	var b Bloom
	if b.Rate() != 1 || b.EstimateLen() != 0 || !b.Equal(b.Clone()) || b.AddMany([][]byte{nil}) != 0 {
		t.Errorf("Bloom: rate %v, %d items", b.Rate(), b.EstimateLen())
	}
	var c Cuckoo
	if err := c.Add(nil); !errors.Is(err, ErrFull) || c.Delete(nil) || c.Buckets() != 0 {
		t.Errorf("Cuckoo: %v", err)
	}
	if _, err := new(Scalable).TryAdd(nil); !errors.Is(err, ErrFull) {
		t.Errorf("Scalable: %v", err)
	}
}

func TestFormsAgreeAndDoNotAllocate(t *testing.T) {
	b, s, n, c := must(NewBloom(99, 1e-6)), must(NewScalable(99, 1e-6)), must(NewCounting(99, 1e-6)), must(NewCuckoo(99, 1e-6))
	item := strings.Repeat("long", 100)
	asBytes := []byte(item)
	if !b.Add(asBytes) || !s.Add(asBytes) || !n.Add(asBytes) || c.Add(asBytes) != nil {
		t.Fatal("the first add is not new")
	}
	filters := []anyFilter{b, s, n, c}
	allocations := testing.AllocsPerRun(5, func() {
		if b.AddString(item) || s.AddString(item) || n.AddString(item) || c.AddString(item) != nil {
			t.Error("the second add is new")
		}
		if c.CountString(item) != 2 || !n.DeleteString(item) || !c.DeleteString(item) || c.Count(asBytes) != 1 {
			t.Error("the second copy does not come and go")
		}
		for _, f := range filters {
			if !f.MayContain(asBytes) || !f.MayContainString(item) || f.MayContainString(item[1:]) {
				t.Errorf("%T answers wrongly", f)
			}
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
	if !n.Delete(asBytes) || !c.Delete(asBytes) || n.MayContain(asBytes) || c.MayContain(asBytes) {
		t.Error("the last copy stays")
	}
}

func TestBatchesAnswerAsLoopsDo(t *testing.T) {
	var items [][]byte
	for i := range 301 {
		items = append(items, []byte(strconv.Itoa(i%290)))
	}
	batched, b := must(NewBloom(300, 1e-5)), must(NewBloom(300, 1e-5))
	s, c := must(NewScalable(10, 0.01)), must(NewCuckooWith(CuckooOptions{Capacity: 10, Rate: 0.01, Expansion: 2}))
	for _, item := range items[200:] {
		b.AddUnshared(item)
		s.Add(item)
		if err := c.Add(item); err != nil {
			t.Fatal(err)
		}
	}
	if added := batched.AddMany(items[200:]) + batched.AddMany(items[250:]); added != 101 || !batched.Equal(b) {
		t.Errorf("AddMany found %d new, or set other bits", added)
	}
	for _, f := range []interface {
		anyFilter
		MayContainMany([]bool, [][]byte) []bool
	}{b, s, c} {
		want := []bool{true}
		for _, item := range items {
			want = append(want, f.MayContain(item))
		}
		got := f.MayContainMany([]bool{true}, items)
		if !slices.Equal(got, want) {
			t.Errorf("%T: the answers differ", f)
		}
		if n := testing.AllocsPerRun(2, func() { f.MayContainMany(got[:0], items) }); n != 0 {
			t.Errorf("%T: %v allocations", f, n)
		}
	}
}

func TestTypedHashesTheFunnelsBytes(t *testing.T) {
	f := must(NewBloom(100, 1e-6))
	numbers := NewTyped(f, func(dst []byte, n int64) []byte { return strconv.AppendInt(dst, n, 10) })
	if !numbers.Add(42) || numbers.Add(42) || !numbers.MayContain(42) || numbers.MayContain(43) || !f.MayContainString("42") {
		t.Error("wrong answer")
	}
	own := []byte(strings.Repeat("x", 100))
	NewTyped(f, func(_, item []byte) []byte { return item }).Add(own)
	if numbers.Add(7); own[0] != 'x' {
		t.Error("a funnel's own memory was reused")
	}
}
