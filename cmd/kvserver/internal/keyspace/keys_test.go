package keyspace

import (
	"errors"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

// modelKey is what a key should hold. A filter holds the items from first up to end.
type modelKey struct {
	Entry
	first, end int
}

// changeAtRandom makes one change to the Tx and to the model.
func changeAtRandom(t *testing.T, rng *rand.Rand, tx *Tx, model map[string]modelKey, names []string) {
	name, other := names[rng.IntN(len(names))], names[rng.IntN(len(names))]
	key, old := []byte(name), model[name]
	switch op := rng.IntN(40); {
	case op == 0:
		tx.DeleteAll()
		clear(model)
	case op < 3:
		tx.Set(key, nil, Never)
		model[name] = modelKey{Entry: Entry{Kind: String}}
	case !old.Exists():
		first := rng.IntN(1 << 20)
		add(t, tx, name, Cuckoo, first, first+1)
		model[name] = modelKey{Entry{Kind: Cuckoo}, first, first + 1}
	case op < 6:
		must(t, tx.SetExpiry(key, 1))
		delete(model, name)
	case op < 12:
		old.Expires = []Time{Never, fixtureExpiry, fixtureExpiry + 1}[rng.IntN(3)]
		must(t, tx.SetExpiry(key, old.Expires))
		model[name] = old
	case op < 18 && name != other:
		must(t, tx.Rename(key, []byte(other)))
		delete(model, name)
		model[other] = old
	case old.Kind == Cuckoo:
		add(t, tx, name, Cuckoo, old.end, old.end+3000) // a few of these call for a snapshot
		old.end += 3000
		model[name] = old
	}
}

func checkModel(t *testing.T, s *Space, model map[string]modelKey) {
	t.Helper()
	update(t, s, func(tx *Tx) {
		keys, charged := allKeys(t, tx), int64(0)
		if !maps.EqualFunc(keys, model, func(e Entry, m modelKey) bool { return e == m.Entry }) {
			t.Fatalf("the keys are %v, not %v", keys, model)
		}
		for name, m := range model {
			if e, err := tx.Lookup([]byte(name)); err != nil || e != m.Entry {
				t.Fatalf("%s is %v, not %v: %v", name, e, m.Entry, err)
			}
			if f := s.filters[name].Filter; m.Kind == Cuckoo {
				if f.Cuckoo.Len() != m.end-m.first || !f.has(item(m.first)) || !f.has(item(m.end-1)) {
					t.Fatalf("%s has %d items, and not those of %v", name, f.Cuckoo.Len(), m)
				}
				charged += f.cost(f.size())
			}
		}
		if got := s.filterBytes.Load(); got != charged {
			t.Fatalf("%d bytes are charged, not %d", got, charged)
		}
	})
}

// Keys are renamed, expired and flushed in short, detached and aborted transactions,
// while snapshots are being written.
func TestKeysFollowAModel(t *testing.T) {
	rng, fsys, names := rand.New(rand.NewPCG(5, 6)), vfs.NewMem(), []string{"a", "b", "\xff\xff"}
	s, model := open(t, fsys), map[string]modelKey{}
	for step := range 300 {
		tx, changed, mode := s.NewTx(), maps.Clone(model), rng.IntN(4)
		if mode < 2 {
			tx.Detach(Keys{All: true}, Write, func() error { return nil })
		} else {
			tx.AwaitKeys(Keys{All: true}, Write)
		}
		for range 1 + rng.IntN(4) {
			changeAtRandom(t, rng, tx, changed, names)
		}
		switch mode {
		case 0:
			tx.Abort()
			changed = model
		case 1:
			must(t, tx.Commit())
		}
		must(t, tx.End())
		model = changed
		if step%40 == 39 {
			must(t, s.Close())
			s = open(t, fsys)
		}
		checkModel(t, s, model)
	}
	update(t, s, func(tx *Tx) {
		for name := range model {
			tx.Delete([]byte(name))
		}
	})
	if awaitBackground(s); records(t, s, dataPrefix)+records(t, s, metaPrefix) != 0 {
		t.Error("records outlived their filters")
	}
	must(t, s.Close())
}

func TestExpiredFilterLeavesNothingBehind(t *testing.T) {
	s := open(t, vfs.NewMem())
	update(t, s, func(tx *Tx) {
		for _, name := range []string{"expires", "persists"} {
			add(t, tx, name, Bloom, 0, 100)
			must(t, tx.SetExpiry([]byte(name), tx.Now()+1))
		}
		must(t, tx.SetExpiry([]byte("persists"), Never))
	})
	for deadline := time.Now().Add(time.Minute); s.NewTx().Stats().Filters == 2 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	if awaitBackground(s); records(t, s, dataPrefix) != 1 || records(t, s, metaPrefix) != 1 {
		t.Error("the records of one filter should be left")
	}
	mustHold(t, s.filters["persists"].Filter, 0, 100)
	must(t, s.Close())
}

// The snapshot's writer removes such parts when it ends, but a crash or a backup may come first.
func TestOpensAfterDeleteAllDuringASnapshot(t *testing.T) {
	fsys := vfs.NewMem()
	s := open(t, fsys)
	update(t, s, func(tx *Tx) { add(t, tx, "f", Bloom, 0, 100) })
	clone, w, _ := s.beginSnapshot(s.filters["f"].Filter)
	update(t, s, (*Tx).DeleteAll)
	_, err := clone.WriteTo(w)
	must(t, errors.Join(err, w.flush(), s.Close()))
	s = open(t, fsys)
	if n := records(t, s, dataPrefix); n != 0 {
		t.Errorf("%d records are left", n)
	}
	must(t, s.Close())
}

// The first layout left the records of deleted filters to a background job.
func TestOpenDeletesRecordsThatNoFilterNeeds(t *testing.T) {
	fsys := vfs.NewMem()
	s := open(t, fsys)
	update(t, s, func(tx *Tx) {
		for _, name := range []string{"a", "b", "c"} {
			add(t, tx, name, Bloom, 0, 100)
		}
	})
	must(t, errors.Join(s.db.Delete(metaKey("a")), s.db.Delete(metaKey("c")), s.Close()))
	s = open(t, fsys)
	mustHold(t, s.filters["b"].Filter, 0, 100)
	if n := records(t, s, dataPrefix); n != 1 {
		t.Errorf("%d records are left", n)
	}
	must(t, s.Close())
}

func TestWatchSeesADetachedWriteOnlyIfItCommits(t *testing.T) {
	s := open(t, vfs.NewMem())
	update(t, s, func(tx *Tx) { add(t, tx, "k", Cuckoo, 0, 1) })
	for _, change := range []func(tx *Tx){
		func(tx *Tx) { add(t, tx, "k", Cuckoo, 1, 2) },
		func(tx *Tx) { tx.Set([]byte("k"), nil, Never) },
		(*Tx).DeleteAll,
	} {
		for _, commits := range []bool{false, true} {
			var w Watch
			writer, watcher := detach(t, s, Write, "k"), s.NewTx()
			change(writer)
			must(t, errors.Join(watcher.Read(), watcher.Watch(&w, []byte("k")), watcher.End()))
			if commits {
				must(t, writer.Commit())
			} else {
				writer.Abort()
			}
			if must(t, writer.End()); w.Changed() != commits {
				t.Errorf("changed is %v, and committed is %v", w.Changed(), commits)
			}
			w.Clear()
		}
	}
	if len(s.watches.byKey) != 0 || s.watches.size.Load() != 0 {
		t.Error("cleared watches are left in the table")
	}
	must(t, s.Close())
}

func TestAWriteThatTheStoreRefusesFailsTheWholeTx(t *testing.T) {
	s := open(t, vfs.NewMem())
	tx := s.NewTx()
	must(t, tx.Write())
	add(t, tx, "f", Bloom, 0, 10)
	tx.Set(make([]byte, kv.MaxKeySize+1), nil, Never)
	if err := tx.End(); !errors.Is(err, kv.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	checkModel(t, s, nil)
	must(t, s.Close())
}
