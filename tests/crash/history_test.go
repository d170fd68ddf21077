package crash

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/siftkv/siftkv/kv"
)

// history is an endless list of batches that follows from a seed. Each adds a
// marker key of its own, so a store's contents say which prefix it should hold.
// Writing the latest batch twice is the same as writing it once.
type history struct {
	seed uint64

	mu      sync.Mutex
	batches [][]change
}

// change puts a value, or deletes the key if the value is empty.
type change struct{ key, value string }

const marker = "marker"

// Long keys fill the manifest, so that a short workload gets it rewritten.
var padding = strings.Repeat("-", 300)

// first returns the first n batches.
func (h *history) first(n int) [][]change {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := len(h.batches); i < n; i++ {
		rng := rand.New(rand.NewPCG(h.seed, uint64(i)))
		batch := []change{{fmt.Sprintf("%s%06d", marker, i), "x"}}
		for range 1 + rng.IntN(3) {
			// Deletes, small values, and now and then one above the memtable's size.
			value := make([]byte, []int{0, 0, 0, 1, 10, 10, 50, 50, 200, 200, 600, 2500}[rng.IntN(12)])
			for j := range value {
				value[j] = byte(rng.Uint32())
			}
			batch = append(batch, change{fmt.Sprintf("%c%s", 'a'+rng.IntN(26), padding), string(value)})
		}
		h.batches = append(h.batches, batch)
	}
	return h.batches[:n]
}

// write writes the nth batch, counting from 1.
func (h *history) write(db *kv.DB, n int) error {
	var b kv.Batch
	for _, c := range h.first(n)[n-1] {
		if c.value == "" {
			b.Delete([]byte(c.key))
		} else {
			b.Put([]byte(c.key), []byte(c.value))
		}
	}
	return db.Write(&b)
}

// check returns n if db holds exactly the first n batches, for an n in [least, most].
func (h *history) check(db *kv.DB, least, most int) (n int, err error) {
	got := map[string]string{}
	it := db.NewIterator(kv.Range{})
	for key, value := range it.All() {
		if got[string(key)] = string(value); strings.HasPrefix(string(key), marker) {
			n++
		}
	}
	if err := it.Close(); err != nil {
		return 0, err
	}
	if n < least || n > most {
		return 0, fmt.Errorf("the store has %d batches, want %d to %d", n, least, most)
	}
	want := map[string]string{}
	for _, batch := range h.first(n) {
		for _, c := range batch {
			want[c.key] = c.value
		}
	}
	for key, value := range want {
		if got[key] != value {
			return 0, fmt.Errorf("after %d batches a scan has %.12q = %.12q, want %.12q", n, key, got[key], value)
		}
		delete(got, key)
	}
	if len(got) > 0 {
		return 0, fmt.Errorf("after %d batches a scan has %d keys that were never written", n, len(got))
	}
	return n, h.checkLookups(db, n, want)
}

// checkLookups looks up the keys of one old batch and of the newest.
func (h *history) checkLookups(db *kv.DB, n int, want map[string]string) error {
	if n == 0 {
		return nil
	}
	batches := h.first(n)
	for _, batch := range [][]change{batches[n/2], batches[n-1]} {
		for _, c := range batch {
			value, err := db.Get([]byte(c.key))
			if err != nil && !errors.Is(err, kv.ErrNotFound) {
				return err
			}
			if string(value) != want[c.key] {
				return fmt.Errorf("after %d batches Get has %.12q = %.12q, want %.12q", n, c.key, value, want[c.key])
			}
		}
	}
	return nil
}
