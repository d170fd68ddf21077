package keyspace

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/siftkv/siftkv/vfs"
)

func keysOf(names ...string) (keys Keys) {
	for _, name := range names {
		keys.Names = append(keys.Names, []byte(name))
	}
	return keys
}

func detach(t *testing.T, s *Space, access Access, names ...string) *Tx {
	tx := s.NewTx()
	tx.Detach(keysOf(names...), access, func() error { return nil })
	must(t, tx.Read())
	return tx
}

func get(t *testing.T, tx *Tx, key string) string {
	value, _, err := tx.Get(nil, []byte(key))
	must(t, err)
	return string(value)
}

func TestDetachedTxIsIsolated(t *testing.T) {
	s := open(t, vfs.NewMem())
	update(t, s, func(tx *Tx) { tx.Set([]byte("k"), []byte("old"), Never) })
	reader, writer := detach(t, s, Read, "k", "f"), detach(t, s, Write, "k", "f")
	writer.Set([]byte("k"), []byte("new"), Never)
	add(t, writer, "f", Bloom, 0, 10)
	update(t, s, func(tx *Tx) {
		if e, _ := tx.Lookup([]byte("f")); e.Exists() || get(t, tx, "k") != "old" {
			t.Error("uncommitted writes are visible")
		}
		if !tx.Conflicts(keysOf("k"), Write) || !tx.Conflicts(keysOf("f"), ReadFilters) {
			t.Error("the writer's keys are not locked")
		}
		if tx.Conflicts(keysOf("k"), Read) || tx.Conflicts(keysOf("other"), Write) {
			t.Error("too much is locked")
		}
	})
	must(t, writer.Commit())
	must(t, writer.End())
	if keys := allKeys(t, reader); len(keys) != 1 || get(t, reader, "k") != "old" {
		t.Errorf("the reader saw a later commit: %v", keys)
	}
	must(t, reader.Commit())
	must(t, reader.End())
	update(t, s, func(tx *Tx) {
		mustHold(t, s.filters["f"].Filter, 0, 10)
		if tx.AnyKeyLocked() || get(t, tx, "k") != "new" {
			t.Error("the commit is incomplete")
		}
	})
	must(t, s.Close())
}

// Each step counts in a string and adds to a filter. Steps are short, detached or
// aborted at random, and snapshots are written meanwhile.
func TestShortAndDetachedStepsAddUp(t *testing.T) {
	const each = 200
	fsys := vfs.NewMem()
	s := open(t, fsys)
	var workers sync.WaitGroup
	committed := make([]int, 4)
	for worker := range committed {
		workers.Go(func() {
			rng, tx, keys := rand.New(rand.NewPCG(uint64(worker), 0)), s.NewTx(), keysOf("n", "f")
			for range 60 {
				mode := rng.IntN(3)
				if mode > 0 {
					tx.Detach(keys, Write, func() error { return nil })
				}
				must(t, tx.Write())
				if mode == 0 && tx.Conflicts(keys, Write) {
					tx.AwaitKeys(keys, Write)
				}
				n, _ := strconv.Atoi(get(t, tx, "n")) // 0 if absent
				add(t, tx, "f", Cuckoo, n*each, (n+1)*each)
				tx.Set(keys.Names[0], fmt.Append(nil, n+1), Never)
				switch mode {
				case 1:
					must(t, tx.Commit())
				case 2:
					tx.Abort()
				}
				must(t, tx.End())
				if mode != 2 {
					committed[worker]++
				}
			}
		})
	}
	workers.Wait()
	steps := committed[0] + committed[1] + committed[2] + committed[3]
	for range 2 { // before and after a restart
		update(t, s, func(tx *Tx) {
			f := s.filters["f"].Filter
			mustHold(t, f, 0, steps*each)
			if n := get(t, tx, "n"); n != strconv.Itoa(steps) || f.Cuckoo.Len() != steps*each {
				t.Errorf("%d steps left the count %s and %d items", steps, n, f.Cuckoo.Len())
			}
			if got, want := s.filterBytes.Load(), f.cost(f.size()); got != want {
				t.Errorf("%d bytes are charged, not %d", got, want)
			}
		})
		must(t, s.Close())
		s = open(t, fsys)
	}
	must(t, s.Close())
}

// Sizing a layer takes far longer than an add, so it must not be repeated per item.
func TestRefusedLayerIsNotSizedAgain(t *testing.T) {
	o := options(vfs.NewMem())
	o.MaxFilterBytes = 64 << 10
	s, err := Open("store", o)
	must(t, err)
	update(t, s, func(tx *Tx) {
		_, err := tx.Create([]byte("other"), Bloom, Params{Rate: 0.01, Capacity: 40_000})
		must(t, err)
		f, err := tx.Create([]byte("f"), Bloom, Params{Rate: 0.0001, Capacity: 1, Expansion: 10_000})
		must(t, err)
		attempts, beforeGrow := 0, f.Bloom.BeforeGrow
		f.Bloom.BeforeGrow = func(bytes int64) error {
			attempts++
			return beforeGrow(bytes)
		}
		for i := range 100 {
			if _, err := tx.Add(f, item(i)); errors.Is(err, ErrNoMemory) != (i > 0) {
				t.Fatalf("item %d gave %v", i, err)
			}
		}
		if attempts != 1 {
			t.Errorf("%d attempts to grow", attempts)
		}
		tx.Delete([]byte("other"))
		mustHold(t, add(t, tx, "f", Bloom, 0, 100), 0, 100)
	})
	must(t, s.Close())
}
