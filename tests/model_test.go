package tests

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

// reader is what a store and a snapshot have in common.
type reader interface {
	Get(key []byte) ([]byte, error)
	AppendValue(dst, key []byte) ([]byte, error)
	Has(key []byte) (bool, error)
	GetMany(keys [][]byte) ([][]byte, error)
	GetManyFunc(keys [][]byte, f func(i int, value []byte) bool) error
	NewIterator(r kv.Range) *kv.Iterator
}

// model runs operations on a store and on a map, and compares the two.
type model struct {
	opts      kv.Options
	policies  []filterblock.Policy
	db        *kv.DB
	want      map[string]string
	snapshots []modelSnapshot
	walks     []*modelWalk
	writes    int
}

type modelSnapshot struct {
	*kv.Snapshot
	want map[string]string
}

// modelWalk is an open iterator and where it should be.
type modelWalk struct {
	*kv.Iterator
	want  map[string]string
	keys  []string
	at    int // -1 before the start, len(keys) past the end
	moved bool
}

var (
	// Few symbols and long shared starts make keys collide and tie.
	modelKey = rapid.Custom(func(t *rapid.T) []byte {
		start := rapid.SampledFrom([]string{"", "", "k", "https://example.org/a/long/path/", "\xff\xff"}).Draw(t, "start")
		return append([]byte(start), rapid.SliceOfN(rapid.SampledFrom([]byte{0, '/', 'a', 'b', 0xff}), 0, 4).Draw(t, "rest")...)
	})
	modelRange = rapid.OneOf(
		rapid.Just(kv.Range{}),
		rapid.Map(modelKey, kv.Prefix),
		rapid.Map(modelKey, func(key []byte) kv.Range { return kv.Range{Start: key} }),
		rapid.Custom(func(t *rapid.T) kv.Range {
			return kv.Range{Start: modelKey.Draw(t, "from"), End: modelKey.Draw(t, "to")}
		}),
	)
	modelRule = rapid.SampledFrom([]filterblock.PrefixRule{
		{}, filterblock.NoPrefix(), filterblock.FixedPrefix(1), filterblock.FixedPrefix(3),
		filterblock.DelimitedPrefix('/', 1), filterblock.DelimitedPrefix(0xff, 2),
	})
)

func TestStoreEqualsSortedMap(t *testing.T) {
	// Seeded, unless the command line asks for another seed.
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		if err := seed.Value.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	for name, policies := range map[string][]filterblock.Policy{
		"filters on":  {filterblock.Bloom(10)},
		"filters off": {filterblock.None()},
		"changing":    {filterblock.Ribbon(10), filterblock.Bloom(1), filterblock.Bloom(10).PrefixOnly(), filterblock.None(), {}},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			m := &model{policies: policies, want: map[string]string{}}
			m.opts = kv.Options{FS: vfs.NewMem(), MemtableSize: 16 << 10}
			m.open(t)
			defer func() { _ = m.db.Close() }()
			actions := map[string]func(*rapid.T){
				"put": m.put, "delete": m.delete, "batch": m.batch, "fill": m.fill, "update": m.update,
				"snapshot": m.snapshot, "release": m.release, "read": m.read, "iterate": m.iterate, "walk": m.walk,
				"flush":   func(t *rapid.T) { must(t, m.db.Flush()) },
				"settle":  func(t *rapid.T) { must(t, m.db.Settle()) },
				"compact": func(t *rapid.T) { must(t, m.db.Compact(modelRange.Draw(t, "range"))) },
				"reopen":  m.reopen,
			}
			for range 3 {
				t.Repeat(actions)
			}
			m.checkAll(t)
			must(t, m.db.Verify())
		}))
	}
}

func (m *model) open(t *rapid.T) {
	m.opts.Filter = rapid.SampledFrom(m.policies).Draw(t, "policy")
	m.opts.Prefix = modelRule.Draw(t, "rule")
	if policy := m.opts.Filter; !policy.FiltersKeys() && policy.Kind() != filterblock.KindNone && len(m.policies) > 1 && !m.opts.Prefix.Active() {
		m.opts.Prefix = filterblock.FixedPrefix(2) // the policy is, or may last have been, prefix-only
	}
	m.opts.CacheSize = rapid.SampledFrom([]int64{1, 8 << 10, 0}).Draw(t, "cache")
	m.opts.MaxOpenFiles = rapid.SampledFrom([]int{1, 0}).Draw(t, "files")
	m.opts.Compaction = rapid.SampledFrom([]kv.Compaction{"", kv.Leveled, kv.Tiered}).Draw(t, "compaction")
	m.opts.Compression = rapid.SampledFrom([]kv.Compression{"", kv.Snappy, kv.Snappy, kv.Zstd, kv.NoCompression}).Draw(t, "compression")
	m.opts.NoSync = rapid.Bool().Draw(t, "nosync")
	var err error
	m.db, err = kv.Open("store", &m.opts)
	must(t, err)
}

func (m *model) reopen(t *rapid.T) {
	m.checkAll(t)
	must(t, m.db.Close())
	m.snapshots, m.walks = nil, nil
	m.open(t)
}

// value is different for every write, so that a stale version never passes.
func (m *model) value(t *rapid.T) []byte {
	m.writes++
	size := rapid.SampledFrom([]int{0, 1, 1, 20, 20, 300, 5000}).Draw(t, "repeats")
	return bytes.Repeat(fmt.Appendf(nil, "%d.", m.writes), size)
}

func (m *model) put(t *rapid.T) {
	key, value := modelKey.Draw(t, "key"), m.value(t)
	must(t, m.db.Put(key, value))
	m.want[string(key)] = string(value)
}

func (m *model) delete(t *rapid.T) {
	key := modelKey.Draw(t, "key")
	must(t, m.db.Delete(key))
	delete(m.want, string(key))
}

func (m *model) update(t *rapid.T) {
	key, remove := modelKey.Draw(t, "key"), rapid.Bool().Draw(t, "remove")
	must(t, m.db.Update(key, func(old []byte) ([]byte, error) {
		if want, ok := m.want[string(key)]; ok != (old != nil) || want != string(old) {
			t.Fatalf("Update(%q) was given %.20q, want %.20q", key, old, want)
		}
		if delete(m.want, string(key)); remove {
			return nil, nil
		}
		m.want[string(key)] = string(old) + "+"
		return append(old, '+'), nil
	}))
}

func (m *model) batch(t *rapid.T) {
	var b kv.Batch
	for _, key := range rapid.SliceOfN(modelKey, 0, 30).Draw(t, "keys") {
		if rapid.IntRange(0, 2).Draw(t, "kind") == 0 {
			b.Delete(key)
			delete(m.want, string(key))
		} else {
			value := m.value(t)
			b.Put(key, value)
			m.want[string(key)] = string(value)
		}
	}
	must(t, m.db.Write(&b))
}

// fill writes or deletes enough keys to give the tree several tables and levels.
func (m *model) fill(t *rapid.T) {
	start, step := modelKey.Draw(t, "start"), rapid.IntRange(1, 7).Draw(t, "step")
	remove := rapid.IntRange(0, 3).Draw(t, "kind") == 0
	for i := range rapid.SampledFrom([]int{10, 100, 700}).Draw(t, "count") {
		key := fmt.Sprintf("%s%d", start, i*step)
		if remove {
			must(t, m.db.Delete([]byte(key)))
			delete(m.want, key)
		} else {
			m.writes++
			m.want[key] = fmt.Sprint(m.writes, strings.Repeat("v", 60))
			must(t, m.db.Put([]byte(key), []byte(m.want[key])))
		}
	}
}

func (m *model) snapshot(*rapid.T) {
	m.snapshots = append(m.snapshots, modelSnapshot{m.db.NewSnapshot(), maps.Clone(m.want)})
}

func (m *model) release(t *rapid.T) {
	if len(m.snapshots) > 0 {
		i := rapid.IntRange(0, len(m.snapshots)-1).Draw(t, "snapshot")
		checkContents(t, m.snapshots[i], m.snapshots[i].want)
		must(t, m.snapshots[i].Close())
		m.snapshots = slices.Delete(m.snapshots, i, i+1)
	}
}

func (m *model) pick(t *rapid.T) (reader, map[string]string) {
	if i := rapid.IntRange(-1, len(m.snapshots)-1).Draw(t, "reader"); i >= 0 {
		return m.snapshots[i], m.snapshots[i].want
	}
	return m.db, m.want
}

func (m *model) read(t *rapid.T) {
	r, want := m.pick(t)
	keys := rapid.SliceOfN(modelKey, 0, 10).Draw(t, "keys")
	checkGetMany(t, r, want, keys)
	for _, key := range keys {
		value, present := want[string(key)]
		wantErr := map[bool]error{false: kv.ErrNotFound}[present]
		if got, err := r.Get(key); !errors.Is(err, wantErr) || string(got) != value || present != (got != nil) {
			t.Fatalf("Get(%q) = %.20q, %v; want %.20q, %v", key, got, err, value, wantErr)
		}
		if got, err := r.AppendValue([]byte("<"), key); !errors.Is(err, wantErr) || string(got) != "<"+value {
			t.Fatalf("AppendValue(%q) = %.20q, %v; want %.20q, %v", key, got, err, value, wantErr)
		}
		if got, err := r.Has(key); err != nil || got != present {
			t.Fatalf("Has(%q) = %v, %v; want %v", key, got, err, present)
		}
	}
}

func (m *model) iterate(t *rapid.T) {
	r, want := m.pick(t)
	bounds := modelRange.Draw(t, "range")
	w := &modelWalk{Iterator: r.NewIterator(bounds), want: maps.Clone(want)}
	w.keys = slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(key string) bool {
		return key < string(bounds.Start) || bounds.End != nil && key >= string(bounds.End)
	})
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

func (w *modelWalk) moveAbout(t *rapid.T) {
	moves := rapid.SampledFrom([]string{"next", "next", "prev", "prev", "first", "last", "ge", "lt"})
	for _, move := range rapid.SliceOfN(moves, 1, 20).Draw(t, "moves") {
		var ok bool
		switch move {
		case "first":
			ok, w.at = w.First(), 0
		case "last":
			ok, w.at = w.Last(), len(w.keys)-1
		case "next":
			if !w.moved {
				w.at = -1
			}
			ok, w.at = w.Next(), min(w.at+1, len(w.keys))
		case "prev":
			if !w.moved {
				w.at = len(w.keys)
			}
			ok, w.at = w.Prev(), max(w.at-1, -1)
		case "ge":
			key := modelKey.Draw(t, "key")
			ok, w.at = w.SeekGE(key), sort.SearchStrings(w.keys, string(key))
		case "lt":
			key := modelKey.Draw(t, "key")
			ok, w.at = w.SeekLT(key), sort.SearchStrings(w.keys, string(key))-1
		}
		w.moved = true
		must(t, w.Err())
		if ok != (w.at >= 0 && w.at < len(w.keys)) {
			t.Fatalf("%s gave %v and %q, at position %d of %d", move, ok, w.Key(), w.at, len(w.keys))
		}
		if ok && (string(w.Key()) != w.keys[w.at] || string(w.Value()) != w.want[w.keys[w.at]]) {
			t.Fatalf("%s gave %q = %.20q, want %q = %.20q", move, w.Key(), w.Value(), w.keys[w.at], w.want[w.keys[w.at]])
		}
	}
}

func (m *model) checkAll(t *rapid.T) {
	checkContents(t, m.db, m.want)
	for _, s := range m.snapshots {
		checkContents(t, s, s.want)
	}
}
