// Package tests holds the black-box tests of the store and the commands.
package tests

import (
	"maps"
	"slices"
	"testing"

	"github.com/siftkv/siftkv/kv"
)

// failer is a *testing.T or a *rapid.T.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// open opens a store that is closed, if it still is open, when the test ends.
func open(t testing.TB, dir string, opts *kv.Options) *kv.DB {
	t.Helper()
	db, err := kv.Open(dir, opts)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// checkContents compares a store or snapshot with want, by scans in both
// directions and by looking up every key.
func checkContents(t failer, r reader, want map[string]string) {
	t.Helper()
	keys := slices.Sorted(maps.Keys(want))
	it := r.NewIterator(kv.Range{})
	for _, scan := range []func(func(key, value []byte) bool){it.All(), it.Backward()} {
		seen := 0
		for key, value := range scan {
			if seen == len(keys) || string(key) != keys[seen] || string(value) != want[keys[seen]] {
				t.Fatalf("entry %d of a scan of %d is wrong: %q = %.20q", seen, len(keys), key, value)
			}
			seen++
		}
		if must(t, it.Err()); seen != len(keys) {
			t.Fatalf("a scan ended after %d of %d keys", seen, len(keys))
		}
		slices.Reverse(keys)
	}
	must(t, it.Close())
	raw := make([][]byte, len(keys))
	for i, key := range keys {
		raw[i] = []byte(key)
	}
	checkGetMany(t, r, want, raw)
}

func checkGetMany(t failer, r reader, want map[string]string, keys [][]byte) {
	t.Helper()
	values, err := r.GetMany(keys)
	must(t, err)
	for i, key := range keys {
		if value, present := want[string(key)]; present != (values[i] != nil) || string(values[i]) != value {
			t.Fatalf("GetMany gave %q = %.20q, want %.20q (present: %v)", key, values[i], value, present)
		}
	}
	calls, stop := 0, len(keys)*2/3
	must(t, r.GetManyFunc(keys, func(i int, value []byte) bool {
		if i != calls || (value == nil) != (values[i] == nil) || !slices.Equal(value, values[i]) {
			t.Fatalf("call %d of GetManyFunc gave key %d = %.20q, want %.20q", calls, i, value, values[calls])
		}
		clear(value) // which must not reach the store
		calls++
		return i < stop
	}))
	if calls != min(stop+1, len(keys)) {
		t.Fatalf("GetManyFunc made %d calls, though told to stop after key %d of %d", calls, stop, len(keys))
	}
}
