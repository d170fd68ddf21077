package keyspace

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

func TestDumpIsOfOneMoment(t *testing.T) {
	s := open(t, vfs.NewMem())
	want := bigDump(t, s)
	update(t, s, func(tx *Tx) {
		f := s.filters["big"].Filter
		for i := 1; i < len(want); i++ {
			next, data, err := tx.Dump(f, want[i-1].iter)
			if must(t, err); next != want[i].iter || !slices.Equal(data, want[i].data) {
				t.Fatalf("chunk %d changed", i)
			}
			add(t, tx, "big", Bloom, 100*i, 100*i+100)
			dump(t, tx, f) // another client's
		}
		if _, _, err := tx.Dump(f, want[1].iter); !errors.Is(err, ErrDumpIterator) {
			t.Errorf("a finished dump of a changed filter gave %v", err)
		}
	})
	must(t, s.Close())
}

func TestBadLoads(t *testing.T) {
	s := open(t, vfs.NewMem())
	chunks := bigDump(t, s)
	update(t, s, func(tx *Tx) {
		want := func(kind Kind, c chunk, want error) {
			t.Helper()
			if err := load(tx, "copy", kind, c); !errors.Is(err, want) {
				t.Fatalf("got %v, want %v", err, want)
			}
		}
		want(Cuckoo, chunks[0], ErrBadHeader)
		want(Bloom, chunks[0], nil)
		want(Bloom, chunks[2], ErrChunkOrder)
		want(Bloom, chunk{chunks[1].iter, []byte("\x00\x00\x00\x00\x00\x00\x00\x01ab")}, ErrChunkSize)
		want(Bloom, chunk{chunks[1].iter, []byte("\x00\x00\x01\x00\x00\x00\x00\x00ab")}, ErrNoMemory)
		chunks[1].data[5000] ^= 1
		for _, c := range chunks[1 : len(chunks)-1] {
			want(Bloom, c, nil)
		}
		want(Bloom, chunks[len(chunks)-1], ErrBadDump)
	})
	if awaitBackground(s); s.filters["copy"].Filter != nil || records(t, s, dataPrefix) != 1 {
		t.Error("a corrupt dump left something behind")
	}
	must(t, s.Close())
}

func TestAnAddWritesASmallRecord(t *testing.T) {
	s := open(t, vfs.NewMem())
	bigDump(t, s)
	update(t, s, func(tx *Tx) { add(t, tx, "big", Bloom, 100, 101) })
	if n := s.db.Stats().LogBytes; n > 2000 {
		t.Errorf("making a large filter and adding 101 items logged %d bytes", n)
	}
	must(t, s.Close())
}

func TestOpenRefusesRecordsThatItDoesNotKnow(t *testing.T) {
	for key, want := range map[string]string{versionKey: `layout "3"`, reservedPrefix + "x": "another program"} {
		fsys := vfs.NewMem()
		db, err := kv.Open("store", &kv.Options{FS: fsys})
		must(t, err)
		must(t, errors.Join(db.Put([]byte(key), []byte("3")), db.Close()))
		if _, err := Open("store", options(fsys)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Between pages, and inside the Tx of a page, keys come, go and change kind.
func TestScanGivesLastingKeysOnce(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	s := open(t, vfs.NewMem())
	model, lasting, seen := map[string]Kind{}, map[string]bool{}, map[string]int{}
	change := func(tx *Tx) {
		name := fmt.Sprint([]string{"", "a", "\xff\xff"}[rng.IntN(3)], rng.IntN(150))
		if model[name] != None {
			tx.Delete([]byte(name))
		}
		switch model[name] = []Kind{None, String, Bloom}[rng.IntN(3)]; model[name] {
		case None:
			delete(lasting, name)
		case String:
			tx.Set([]byte(name), nil, Never)
		default:
			add(t, tx, name, Bloom, 0, 1)
		}
	}
	for _, prefix := range []string{"", "a", "\xff"} {
		update(t, s, func(tx *Tx) {
			for range 500 {
				change(tx)
			}
		})
		clear(seen)
		clear(lasting)
		for name := range maps.Keys(model) {
			lasting[name] = model[name] != None && strings.HasPrefix(name, prefix)
		}
		for cursor, first := uint64(0), true; first || cursor != 0; first = false {
			update(t, s, func(tx *Tx) {
				for range rng.IntN(6) {
					change(tx)
				}
				var err error
				cursor, err = tx.Scan(cursor, prefix, 1+rng.IntN(8), func(key []byte, e Entry) bool {
					name := string(key)
					if seen[name]++; e.Kind != model[name] || !strings.HasPrefix(name, prefix) {
						t.Fatalf("%q is %q, not %q", name, e.Kind, model[name])
					}
					return true
				})
				must(t, err)
			})
		}
		for name, lasted := range lasting {
			if lasted && seen[name] != 1 {
				t.Errorf("%q came %d times", name, seen[name])
			}
		}
	}
	must(t, s.Close())
}

func TestAFastScanLeavesASlowOnesCursor(t *testing.T) {
	var c cursors
	slow, key := c.add("slow"), strings.Repeat("k", 10000)
	first := c.add(key)
	for fast, i := first, 0; i < 3*generationBytes/len(key); i++ {
		c.use(fast)
		fast = c.add(key)
	}
	if _, kept := c.use(first); kept {
		t.Error("used cursors are never forgotten")
	}
	for range 2 { // the second is a retry
		if key, _ := c.use(slow); key != "slow" {
			t.Errorf("the slow cursor gave %q", key)
		}
	}
}

func FuzzLoadChunk(f *testing.F) {
	s := open(f, vfs.NewMem())
	f.Cleanup(func() { must(f, s.Close()) })
	update(f, s, func(tx *Tx) {
		for _, kind := range []Kind{Bloom, Cuckoo} {
			f.Add(kind == Bloom, dump(f, tx, add(f, tx, string(kind), kind, 0, 10))[1].data)
		}
	})
	f.Fuzz(func(t *testing.T, isBloom bool, data []byte) {
		kind := map[bool]Kind{true: Bloom, false: Cuckoo}[isBloom]
		update(t, s, func(tx *Tx) {
			before := s.filterBytes.Load()
			must(t, load(tx, "copy", kind, chunk{1, dumpHeader(kind)}))
			err := load(tx, "copy", kind, chunk{2, data})
			if f, _ := tx.Filter([]byte("copy"), kind); f != nil && err != nil {
				t.Fatalf("a filter came of %v", err)
			}
			if tx.Delete([]byte("copy")); s.filterBytes.Load() != before {
				t.Fatal("memory was not given back")
			}
		})
	})
}

func FuzzStoredRecords(f *testing.F) {
	for _, kind := range []Kind{Bloom, Cuckoo} {
		f.Add(meta{Kind: kind, From: fromParams, Params: small}.encode(), []byte("+12345678-12345678"))
	}
	f.Fuzz(func(t *testing.T, encoded, changes []byte) {
		h, err := decodeMeta(encoded)
		if err != nil {
			return
		}
		if !bytes.HasPrefix(h.encode(), encoded) { // a record of the first layout is shorter
			t.Fatalf("%+v does not encode as it was read", h)
		}
		filter, s := &Filter{meta: h}, &Space{maxFilterBytes: 1 << 16}
		if h.Params.Expansion > 4 || filter.build(s.reserve) != nil {
			return
		}
		if n := uint64(len(changes) / opBytes); filter.replay(n, changes) == nil && filter.seq != n {
			t.Fatalf("%d of %d changes were counted", filter.seq, n)
		}
	})
}
