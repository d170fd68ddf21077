package filter

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"
)

func TestCuckooIsNinetyPercentFullWhenItRefuses(t *testing.T) {
	for n := 1; n < 200_000; n += 1 + n/2 {
		f := must(NewCuckoo(n, 0.01))
		fill(t, f, 0, f.Capacity())
		slots := 4 * f.Buckets()
		if f.Len() < n || f.Len() > n+8 || 10*f.Len() < 9*slots {
			t.Errorf("asked for %d, it holds %d in %d slots", n, f.Len(), slots)
		}
		if overflow := len(f.layers[0].overflow); overflow > 6 || overflow > 0 && n > 2000 {
			t.Errorf("%d of %d items found no slot", overflow, n)
		}
		before := must(f.MarshalBinary())
		for i := range 1000 {
			if err := f.AddHash(hashOf(-i)); !errors.Is(err, ErrFull) {
				t.Fatalf("an add past capacity gives %v", err)
			}
		}
		if wantAll(t, f, 0, f.Len()); !bytes.Equal(before, must(f.MarshalBinary())) {
			t.Error("a refused add changed the filter")
		}
	}
}

// Short fingerprints in few buckets make items collide all the time, within a
// layer and across layers.
func TestCuckooDeletesNeverHideAnother(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		o := CuckooOptions{
			Capacity: 1 + rng.IntN(60), Rate: []float64{0.9, 0.9, 0.01, 1e-9}[rng.IntN(4)], Expansion: 1 + rng.IntN(4),
			BucketSize: []int{1, 2, 3, 4, 7, 255}[rng.IntN(6)], MaxKicks: 1 + rng.IntN(20),
		}
		f, copies := must(NewCuckooWith(o)), map[int]int{}
		var held []int
		var replica Cuckoo // loaded halfway, then given the same operations
		const steps = 1500
		for step := range steps {
			if step == steps/2 {
				if err := replica.UnmarshalBinary(must(f.MarshalBinary())); err != nil {
					t.Fatalf("%+v: %v", o, err)
				}
			}
			if len(held) == 0 || rng.IntN(4) > 0 {
				item := rng.IntN(1 << rng.IntN(20))
				fill(t, f, item, item+1)
				_ = replica.AddHash(hashOf(item))
				held, copies[item] = append(held, item), copies[item]+1
				continue
			}
			i := rng.IntN(len(held))
			item := held[i]
			if !f.DeleteHash(hashOf(item)) {
				t.Fatalf("%+v lost item %d", o, item)
			}
			replica.DeleteHash(hashOf(item))
			held[i], copies[item] = held[len(held)-1], copies[item]-1
			held = held[:len(held)-1]
		}
		if !bytes.Equal(must(f.MarshalBinary()), must(replica.MarshalBinary())) || f.Len() != len(held) {
			t.Fatalf("%+v: the replay differs, or it holds %d and not %d", o, f.Len(), len(held))
		}
		for _, item := range held {
			if got := f.CountHash(hashOf(item)); got < copies[item] || !f.DeleteHash(hashOf(item)) {
				t.Fatalf("%+v: %d copies of item %d, want %d", o, got, item, copies[item])
			}
			copies[item]--
		}
		if f.Len() != 0 || measureRate(f, 100) != 0 || f.Deletes() != (steps+int64(len(held)))/2 {
			t.Fatalf("%+v: %d items stay after %d deletes", o, f.Len(), f.Deletes())
		}
	}
}

func TestGrowingCuckooKeepsOldItemsAndItsRate(t *testing.T) {
	for _, expansion := range []int{1, 2, 8} {
		f := must(NewCuckooWith(CuckooOptions{Capacity: 1001, Rate: 0.05, Expansion: expansion}))
		const n = 20_000
		fill(t, f, 0, n)
		fill(t, f, n, f.Capacity())
		wantRate(t, f, 0.05, 20_000)
		for i := f.Len() - 1; i >= n/4; i-- {
			f.DeleteHash(hashOf(i))
		}
		wantAll(t, f, 0, n/4)
		layers := f.Layers()
		if fill(t, f, n/4, n); f.Layers() != layers {
			t.Errorf("it grew from %d to %d layers with room to spare", layers, f.Layers())
		}
	}
}

func TestCuckooCountsManyCopiesWithoutGrowing(t *testing.T) {
	f := must(NewCuckooWith(CuckooOptions{Capacity: 10_000, Rate: 1e-6, Expansion: 2}))
	size := f.Size()
	for range 5000 {
		fill(t, f, 0, 1)
	}
	fill(t, f, 1, 5000)
	if got := f.CountHash(hashOf(0)); got != 5000 || f.Size() > size+2*overflowEntryBytes {
		t.Errorf("%d copies, and %d more bytes", got, f.Size()-size)
	}
	for range 5000 {
		f.DeleteHash(hashOf(0))
	}
	if wantAll(t, f, 1, 5000); f.MayContainHash(hashOf(0)) {
		t.Error("a copy stays")
	}
}

func TestCuckooAsksBeforeItTakesMemory(t *testing.T) {
	o := CuckooOptions{Capacity: 50, Rate: 0.01, Expansion: 3, BucketSize: 2, MaxKicks: 3, MaxLayers: 3}
	f, granted := must(NewCuckooWith(o)), must(o.Size())
	errNo, refusals := errors.New("no"), 0
	for i := 0; f.Len() < f.Capacity() || f.Layers() < 3; i++ {
		hash, before := hashOf(i/3), f.Clone()
		f.BeforeGrow = func(int64) error { return errNo }
		if err := f.AddHash(hash); err != nil {
			if refusals++; !errors.Is(err, errNo) || !bytes.Equal(must(f.MarshalBinary()), must(before.MarshalBinary())) {
				t.Fatalf("add %d gives %v, or changed the filter", i, err)
			}
			f.BeforeGrow = func(bytes int64) error { granted += bytes; return nil }
			fill(t, f, i/3, i/3+1)
		}
		if f.Size() != granted {
			t.Fatalf("it takes %d bytes, and asked for %d", f.Size(), granted)
		}
	}
	if err := f.Add(nil); !errors.Is(err, ErrFull) || refusals < 10 || f.Options().Expansion != 4 {
		t.Errorf("at the layer limit: %v, after %d refusals, with %+v", err, refusals, f.Options())
	}
}

func TestBadCuckooOptions(t *testing.T) {
	for _, o := range []CuckooOptions{
		{Expansion: -1}, {Expansion: 32769}, {BucketSize: -1}, {BucketSize: 256},
		{MaxKicks: -1}, {MaxKicks: 65536}, {MaxLayers: -1}, {MaxLayers: 65537},
	} {
		o.Capacity, o.Rate = 100, 0.01
		_, sizeErr := o.Size()
		if _, err := NewCuckooWith(o); err == nil || sizeErr == nil {
			t.Errorf("%+v is accepted", o)
		}
	}
}

func TestCuckooAboveTwoToThe32Bits(t *testing.T) {
	f := must(NewCuckoo(300_000_000, 1e-4))
	if 8*f.Size() < 1<<32 {
		t.Fatalf("it has only %d bytes", f.Size())
	}
	for range 9 { // one copy more than two buckets hold
		if err := f.AddHash(1<<64 - 1); err != nil {
			t.Fatal(err)
		}
	}
	if l := &f.layers[0]; f.CountHash(1<<64-1) != 9 || l.slots[len(l.slots)-slotPadding-2] == 0 {
		t.Errorf("%d copies, or none in the last bucket", f.CountHash(1<<64-1))
	}
}
