package work

import (
	"testing"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
)

var tiny = dataset.Set{Shape: dataset.Counter, Keys: 100, ValueSize: 100}

// fixedScanner yields the entries of its ranks, whatever it is asked.
type fixedScanner []int

func (f fixedScanner) Scan(_ []byte, _ int, visit func(key, value []byte)) error {
	for _, rank := range f {
		key, value := tiny.AppendKey(nil, rank), make([]byte, tiny.ValueSize)
		tiny.FillValue(value, rank, key)
		visit(key, value)
	}
	return nil
}

func (fixedScanner) Close() error { return nil }

func TestWrongScansFail(t *testing.T) {
	for i, ranks := range []fixedScanner{{5, 7, 9}, {5, 7}, {5, 9, 11}, {5, 9, 7}, {5, 7, 9, 11}, {3, 5, 7}} {
		_, err := newScanChecker(tiny, false).scan(ranks, nil, 4, 3)
		if right := i == 0; right != (err == nil) {
			t.Errorf("three entries after rank 4 were %v: error %v", ranks, err)
		}
	}
}

func TestWrongLookupsFail(t *testing.T) {
	always := func([]byte) ([]byte, error) { return make([]byte, tiny.ValueSize), nil }
	never := func([]byte) ([]byte, error) { return nil, nil }
	for name, next := range map[string]step{
		"an invented key": valueStep(tiny, always, tiny.Absent().Cursor(0)),
		"a wrong value":   valueStep(tiny, always, tiny.Uniform().Cursor(0)),
		"a lost key":      valueStep(tiny, never, tiny.Uniform().Cursor(0)),
	} {
		if _, err := next(); err == nil {
			t.Errorf("%s passed", name)
		}
	}
}

func TestModelRefusesWrongScans(t *testing.T) {
	for _, c := range []struct {
		ranks          fixedScanner
		loading, right bool
	}{
		{fixedScanner{5, 6, 7}, false, true},
		{fixedScanner{5, 7, 9}, false, false}, // the inserted key is lost
		{fixedScanner{5, 7, 9}, true, false},
		{fixedScanner{4, 5, 6}, false, false}, // a key that was never stored
		{fixedScanner{4, 5, 6}, true, true},   // but it may be in flight
		{fixedScanner{5, 4, 6}, true, false},
		{fixedScanner{5, 6}, false, false},
		{fixedScanner{5, 6, 7, 9}, false, false},
	} {
		m := newModel(tiny)
		m.versions[6] = 1
		m.loading = c.loading
		if err := m.checkScan(c.ranks, nil, 4, 3); c.right != (err == nil) {
			t.Errorf("%+v: error %v", c, err)
		}
	}
}

func TestModelRefusesAStaleValue(t *testing.T) {
	m := newModel(tiny)
	m.versions[5] = 2
	if err := m.checkScan(fixedScanner{5}, nil, 5, 1); err == nil {
		t.Error("the overwritten value passed")
	}
}
