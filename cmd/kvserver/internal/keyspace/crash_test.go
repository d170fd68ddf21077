package keyspace

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/siftkv/siftkv/internal/faultfs"
)

// crash is what a power cut left, and how many steps had been acknowledged.
type crash struct {
	fsys  *faultfs.FS
	acked int
}

// cutPower cuts the power before about one in every few calls that change a file.
func cutPower(fsys *faultfs.FS, every int, acked *atomic.Int64) (finish func() []crash) {
	var mu sync.Mutex
	var crashes []crash
	rng := rand.New(rand.NewPCG(1, 2))
	cut := func() {
		steps := int(acked.Load())
		crashes = append(crashes, crash{fsys.PowerCut(rng), steps})
	}
	fsys.SetHook(func(call faultfs.Call) error {
		mu.Lock()
		defer mu.Unlock()
		if call.Kind.Changes() && rng.IntN(every) == 0 {
			cut()
		}
		return nil
	})
	return func() []crash {
		fsys.SetHook(nil)
		mu.Lock()
		defer mu.Unlock()
		cut()
		return crashes
	}
}

// Each step changes a string and two filters, through growth, snapshots and
// cleanup. A crash must leave exactly the steps up to some point, in all three.
func TestPowerCutKeepsWholeSteps(t *testing.T) {
	const steps, each = 60, 300
	fsys := faultfs.New()
	s := open(t, fsys)
	var acked atomic.Int64
	finish := cutPower(fsys, 1, &acked)
	for step := range steps {
		update(t, s, func(tx *Tx) {
			add(t, tx, "bloom", Bloom, step*each, (step+1)*each)
			tx.Remove(add(t, tx, "cuckoo", Cuckoo, step*each, (step+1)*each), item(step))
			tx.Set([]byte("steps"), []byte(strconv.Itoa(step+1)), Never)
		})
		if acked.Add(1)%30 == 0 {
			awaitBackground(s)
		}
	}
	if s.filters["bloom"].meta.From != fromSnapshot || records(t, s, dataPrefix) >= steps {
		t.Error("no snapshot replaced the changes")
	}
	must(t, s.db.Sync())
	crashes := finish()
	must(t, s.Close())

	for _, c := range crashes {
		s := open(t, c.fsys)
		update(t, s, func(tx *Tx) {
			value, _, err := tx.Get(nil, []byte("steps"))
			must(t, err)
			done, _ := strconv.Atoi(string(value)) // 0 if absent
			if done < c.acked || done == 0 && len(s.filters) > 0 {
				t.Fatalf("%d steps and %d filters, after %d were acknowledged", done, len(s.filters), c.acked)
			}
			mustHold(t, s.filters["bloom"].Filter, 0, done*each)
			mustHold(t, s.filters["cuckoo"].Filter, done, done*each)
			if f := s.filters["cuckoo"].Filter; done > 0 && f.Cuckoo.Len() != done*(each-1) {
				t.Fatalf("%d items after %d steps", f.Cuckoo.Len(), done)
			}
			for name := range s.filters {
				tx.Delete([]byte(name))
			}
		})
		if awaitBackground(s); records(t, s, dataPrefix) != 0 {
			t.Fatal("records outlived their filters")
		}
		must(t, s.Close())
	}
}

// bigDump returns the dump of a filter of several chunks, with items 0 to 100.
func bigDump(t *testing.T, s *Space) (chunks []chunk) {
	update(t, s, func(tx *Tx) {
		_, err := tx.Create([]byte("big"), Bloom, Params{Rate: 0.01, Capacity: 2_000_000})
		must(t, err)
		chunks = dump(t, tx, add(t, tx, "big", Bloom, 0, 100))
	})
	if len(chunks) < 4 {
		t.Fatalf("only %d chunks", len(chunks))
	}
	return chunks
}

func TestPowerCutDuringALoad(t *testing.T) {
	fsys := faultfs.New()
	s := open(t, fsys)
	chunks := bigDump(t, s)
	var acked atomic.Int64
	finish := cutPower(fsys, 2, &acked)
	for _, c := range chunks {
		update(t, s, func(tx *Tx) { must(t, load(tx, "copy", Bloom, c)) })
		acked.Add(1)
	}
	crashes := finish()
	must(t, s.Close())

	for _, c := range crashes {
		s := open(t, c.fsys)
		update(t, s, func(tx *Tx) {
			loaded := 0
			if f := s.filters["copy"].Filter; f != nil {
				loaded = 1 + int(f.meta.Parts)
			}
			_, err := tx.Filter([]byte("copy"), Bloom)
			if loaded < c.acked || errors.Is(err, ErrLoading) != (0 < loaded && loaded < len(chunks)) {
				t.Fatalf("%d chunks, after %d were acknowledged, give %v", loaded, c.acked, err)
			}
			for _, rest := range chunks[loaded:] {
				must(t, load(tx, "copy", Bloom, rest))
			}
			mustHold(t, s.filters["copy"].Filter, 0, 100)
		})
		must(t, s.Close())
	}
}

// A write that a reader has been shown must last, though its writer never learnt
// of it: be it still waiting for its sync, or killed.
func TestReadersSeeOnlyWhatLasts(t *testing.T) {
	for seed := range uint64(20) {
		fsys := faultfs.New()
		s := open(t, fsys)
		tx := s.NewTx()
		must(t, tx.Write())
		add(t, tx, "f", Bloom, 0, 100)
		must(t, tx.commit())
		tx.closeView()
		s.mu.Unlock()
		if seed%2 == 1 {
			fsys = fsys.Kill()
			must(t, s.Close())
			s = open(t, fsys)
		}
		reader := s.NewTx()
		must(t, reader.Read())
		mustHold(t, s.filters["f"].Filter, 0, 100)
		must(t, reader.End())

		after := open(t, fsys.PowerCut(rand.New(rand.NewPCG(seed, 0))))
		mustHold(t, after.filters["f"].Filter, 0, 100)
		must(t, errors.Join(s.Close(), after.Close()))
	}
}

func TestFailedWriteIsUndoneInMemory(t *testing.T) {
	t.Run("changes", func(t *testing.T) { checkUndone(t, func(*Tx) {}) })
	t.Run("DeleteAll", func(t *testing.T) { checkUndone(t, (*Tx).DeleteAll) })
}

func checkUndone(t *testing.T, more func(*Tx)) {
	fsys := faultfs.New()
	s := open(t, fsys)
	update(t, s, func(tx *Tx) {
		add(t, tx, "changed", Cuckoo, 0, 10)
		add(t, tx, "dropped", Bloom, 0, 10)
		add(t, tx, "unchanged", Bloom, 0, 10)
	})
	bytes := s.filterBytes.Load()
	fsys.SetHook(func(call faultfs.Call) error {
		if call.Kind == faultfs.Write {
			return errors.New("disk full")
		}
		return nil
	})
	tx := s.NewTx()
	must(t, tx.Write())
	tx.Remove(add(t, tx, "changed", Cuckoo, 10, 2000), item(0))
	add(t, tx, "made", Bloom, 0, 10)
	tx.Set([]byte("dropped"), []byte("text"), Never)
	more(tx)
	if tx.End() == nil || tx.Write() == nil {
		t.Fatal("the store took a write")
	}
	must(t, tx.Read())
	mustHold(t, s.filters["changed"].Filter, 0, 10)
	mustHold(t, s.filters["dropped"].Filter, 0, 10)
	mustHold(t, s.filters["unchanged"].Filter, 0, 10)
	if s.filters["changed"].Cuckoo.Len() != 10 || s.filters["made"].Filter != nil || s.filterBytes.Load() != bytes {
		t.Error("memory ran ahead of the store")
	}
	must(t, tx.End())
	_ = s.Close() // it reports the failure again
}
