package filter

import (
	"bytes"
	"errors"
	"testing"
)

func TestScalableKeepsItsRateAsItGrows(t *testing.T) {
	for _, c := range []struct {
		ScalableOptions
		layers, capacity int
	}{
		{ScalableOptions{1, 0.01, 2}, 14, 1<<14 - 1},
		{ScalableOptions{500, 0.05, 1}, 20, 10_000},
		{ScalableOptions{100, 0.001, 10}, 3, 11_100},
		{ScalableOptions{10_000, 0.25, 0}, 1, 10_000},
	} {
		f, added := must(NewScalableWith(c.ScalableOptions)), 0
		for ; f.Len() < c.capacity; added++ {
			must(f.TryAddHash(hashOf(added)))
		}
		if f.Layers() != c.layers || f.Capacity() != c.capacity {
			t.Errorf("%+v: %d layers for %d items", c, f.Layers(), f.Capacity())
		}
		wantAll(t, f, 0, added)
		wantRate(t, f, c.Rate, 30_000)
	}
}

func TestScalableThatCannotGrow(t *testing.T) {
	errNo := errors.New("no")
	for want, expansion := range map[error]int{ErrFull: 0, errNo: 2} {
		f := must(NewScalableWith(ScalableOptions{Capacity: 9, Rate: 1e-6, Expansion: expansion}))
		f.BeforeGrow = func(int64) error { return errNo }
		fill(t, f, 0, 9)
		before := must(f.MarshalBinary())
		if isNew, err := f.TryAddHash(hashOf(3)); isNew || err != nil {
			t.Errorf("an old item gives %v, %v", isNew, err)
		}
		if _, err := f.TryAddHash(hashOf(9)); !errors.Is(err, want) || !bytes.Equal(before, must(f.MarshalBinary())) {
			t.Errorf("a new item gives %v, or changed the filter", err)
		}
		fill(t, f, 9, 100)
		if wantAll(t, f, 0, 100); f.Layers() != 1 {
			t.Errorf("it has %d layers", f.Layers())
		}
	}
}

func TestScalableReplaysAndAsksForItsMemory(t *testing.T) {
	o := ScalableOptions{Capacity: 100, Rate: 0.01, Expansion: 3}
	f, granted := must(NewScalableWith(o)), must(o.Size())
	replica := Scalable{BeforeGrow: func(bytes int64) error { granted += bytes; return nil }}
	fill(t, f, 0, 50)
	must(replica.ReadFrom(bytes.NewReader(must(f.MarshalBinary()))))
	clone := f.Clone()
	fill(t, f, 50, 3000)
	fill(t, &replica, 50, 3000)
	if !bytes.Equal(must(f.MarshalBinary()), must(replica.MarshalBinary())) || replica.Options() != o {
		t.Error("the replay differs")
	}
	if granted != f.Size() || clone.Len() != 50 || clone.MayContainHash(hashOf(51)) {
		t.Errorf("it takes %d bytes and asked for %d; its clone holds %d items", f.Size(), granted, clone.Len())
	}
}
