package tests

import (
	"errors"
	"maps"
	"slices"
	"sort"
	"time"

	"pgregory.net/rapid"

	"github.com/siftkv/siftkv/kv"
)

// reader is what a store, a snapshot and a transaction have in common.
type reader interface {
	Get(key []byte) ([]byte, error)
	AppendValue(dst, key []byte) ([]byte, error)
	Has(key []byte) (bool, error)
	Expiry(key []byte) (time.Time, error)
	AppendValueAndExpiry(dst, key []byte) ([]byte, time.Time, error)
	GetMany(keys [][]byte) ([][]byte, error)
	GetManyFunc(keys [][]byte, f func(i int, value []byte) bool) error
	NewIterator(r kv.Range) *kv.Iterator
}

func (m *model) pickStore(t *rapid.T) *modelView {
	if rapid.IntRange(0, 2).Draw(t, "store") == 2 {
		return m.follower
	}
	return m.present()
}

func (m *model) pick(t *rapid.T) *modelView {
	if i := rapid.IntRange(-1, len(m.snapshots)-1).Draw(t, "reader"); i >= 0 {
		return m.snapshots[i]
	}
	return m.pickStore(t)
}

// forget drops the snapshots and iterators of a store that has been closed.
func (m *model) forget(store *kv.DB) {
	m.snapshots = slices.DeleteFunc(m.snapshots, func(v *modelView) bool { return v.store == store })
	m.walks = slices.DeleteFunc(m.walks, func(w *modelWalk) bool { return w.store == store })
}

func (m *model) snapshot(t *rapid.T) {
	of := m.pickStore(t)
	s := of.store.NewSnapshot()
	m.snapshots = append(m.snapshots, &modelView{reader: s, store: of.store, cells: maps.Clone(of.cells), began: time.Now(), close: s.Close})
}

func (m *model) release(t *rapid.T) {
	if len(m.snapshots) > 0 {
		i := rapid.IntRange(0, len(m.snapshots)-1).Draw(t, "snapshot")
		m.snapshots[i].check(t)
		must(t, m.snapshots[i].close())
		m.snapshots = slices.Delete(m.snapshots, i, i+1)
	}
}

func (m *model) read(t *rapid.T) { m.pick(t).read(t) }

func (v *modelView) read(t *rapid.T) {
	keys := rapid.SliceOfN(modelKey, 0, 10).Draw(t, "keys")
	// A transaction must note a read by either way alone.
	ways := rapid.IntRange(0, 2).Draw(t, "ways")
	if ways != 1 {
		checkGetMany(t, v, v.cells.at(v.now()), keys)
	}
	for _, key := range keys {
		if ways != 2 {
			v.checkKey(t, key)
		}
		v.tx.noteKey(key)
	}
}

func (v *modelView) checkKey(t failer, key []byte) {
	want, present := v.cells[string(key)]
	var wantErr error
	if present = present && want.isLive(v.now()); !present {
		want, wantErr = cell{}, kv.ErrNotFound
	}
	if got, err := v.Get(key); !errors.Is(err, wantErr) || string(got) != want.value || present != (got != nil) {
		t.Fatalf("Get(%q) = %.20q, %v; want %.20q, %v", key, got, err, want.value, wantErr)
	}
	if got, err := v.AppendValue([]byte("<"), key); !errors.Is(err, wantErr) || string(got) != "<"+want.value {
		t.Fatalf("AppendValue(%q) = %.20q, %v; want %.20q, %v", key, got, err, want.value, wantErr)
	}
	if got, err := v.Has(key); err != nil || got != present {
		t.Fatalf("Has(%q) = %v, %v; want %v", key, got, err, present)
	}
	if got, err := v.Expiry(key); !errors.Is(err, wantErr) || !got.Equal(want.expires) {
		t.Fatalf("Expiry(%q) = %v, %v; want %v, %v", key, got, err, want.expires, wantErr)
	}
	if got, expires, err := v.AppendValueAndExpiry([]byte("<"), key); !errors.Is(err, wantErr) || string(got) != "<"+want.value || !expires.Equal(want.expires) {
		t.Fatalf("AppendValueAndExpiry(%q) = %.20q, %v, %v; want %.20q, %v, %v", key, got, expires, err, want.value, want.expires, wantErr)
	}
}

// modelWalk is an open iterator and where it should be.
type modelWalk struct {
	*kv.Iterator
	store  *kv.DB
	bounds kv.Range
	cells  cells
	keys   []string
	at     int // -1 before the start, len(keys) past the end
	moved  bool
	cover  func(kv.Range) // is told of the keys that each move depends on
}

func (m *model) iterate(t *rapid.T) { m.iterateIn(t, m.pick(t)) }

func (m *model) iterateIn(t *rapid.T, v *modelView) {
	bounds := modelRange.Draw(t, "range")
	w := &modelWalk{Iterator: v.NewIterator(bounds), store: v.store, bounds: bounds, cells: maps.Clone(v.cells), cover: v.tx.newScan()}
	w.keys = slices.DeleteFunc(slices.Sorted(maps.Keys(v.cells.at(v.now()))), func(key string) bool { return !inRange(bounds, key) })
	if m.walks = append(m.walks, w); len(m.walks) > 3 {
		must(t, m.walks[0].Close())
		m.walks = m.walks[1:]
	}
	w.moveAbout(t)
}

// walk moves an iterator that may have been open through many changes.
func (m *model) walk(t *rapid.T) {
	if len(m.walks) > 0 {
		m.walks[rapid.IntRange(0, len(m.walks)-1).Draw(t, "iterator")].moveAbout(t)
	}
}

func (w *modelWalk) onKey() bool { return w.moved && w.at >= 0 && w.at < len(w.keys) }

// forwardFrom moves the expected position to the first key at or after from.
func (w *modelWalk) forwardFrom(from []byte) {
	covered := kv.Range{Start: []byte(max(string(from), string(w.bounds.Start))), End: w.bounds.End}
	if w.at, w.moved = sort.SearchStrings(w.keys, string(from)), true; w.onKey() {
		covered.End = []byte(w.keys[w.at] + "\x00")
	}
	w.cover(covered)
}

// backFrom moves it to the last key before from, which is nil for the very end.
func (w *modelWalk) backFrom(from []byte) {
	covered := w.bounds
	w.at, w.moved = len(w.keys)-1, true
	if from != nil {
		w.at = sort.SearchStrings(w.keys, string(from)) - 1
		if covered.End == nil || string(from) < string(covered.End) {
			covered.End = from
		}
	}
	if w.onKey() {
		covered.Start = []byte(w.keys[w.at])
	}
	w.cover(covered)
}

func (w *modelWalk) moveAbout(t *rapid.T) {
	moves := rapid.SampledFrom([]string{"next", "next", "prev", "prev", "first", "last", "ge", "lt"})
	for _, move := range rapid.SliceOfN(moves, 1, 20).Draw(t, "moves") {
		var ok bool
		switch move {
		case "first":
			ok = w.First()
			w.forwardFrom(nil)
		case "last":
			ok = w.Last()
			w.backFrom(nil)
		case "next":
			if ok = w.Next(); w.onKey() {
				w.forwardFrom([]byte(w.keys[w.at] + "\x00"))
			} else if !w.moved || w.at < 0 {
				w.forwardFrom(nil)
			}
		case "prev":
			if ok = w.Prev(); w.onKey() {
				w.backFrom([]byte(w.keys[w.at]))
			} else if !w.moved || w.at >= 0 {
				w.backFrom(nil)
			}
		case "ge":
			key := modelKey.Draw(t, "key")
			ok = w.SeekGE(key)
			w.forwardFrom(key)
		case "lt":
			key := modelKey.Draw(t, "key")
			ok = w.SeekLT(key)
			w.backFrom(append([]byte{}, key...))
		}
		must(t, w.Err())
		if ok != w.onKey() {
			t.Fatalf("%s gave %v and %q, at position %d of %d", move, ok, w.Key(), w.at, len(w.keys))
		}
		if !ok {
			continue
		}
		if key, want := w.keys[w.at], w.cells[w.keys[w.at]]; string(w.Key()) != key || string(w.Value()) != want.value || !w.Expiry().Equal(want.expires) {
			t.Fatalf("%s gave %q = %.20q until %v, want %q = %.20q until %v", move, w.Key(), w.Value(), w.Expiry(), key, want.value, want.expires)
		}
	}
}
