package crash

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/sstable"
)

// history is an endless list of batches that follows from a seed. Each adds a
// marker key of its own, so a store's contents say which prefix it should hold.
// Writing the latest batch twice is the same as writing it once.
type history struct {
	seed uint64
	// mixed adds expiries, range deletes, large values, transactions and ingests.
	mixed bool
	// large makes most values large.
	large bool

	mu      sync.Mutex
	batches []batch
	states  map[int]map[string]change // after so many batches
}

// batch is changes that the store must keep all or none of.
type batch struct {
	changes []change
	way     way
}

type way int

const (
	byWrite way = iota
	byTransact
	byIngest
)

// change puts a value, or deletes the key if the value is empty, or deletes a range.
type change struct {
	key, value string
	expires    time.Time
	deleted    *kv.Range
}

const marker = "marker"

var (
	// Long keys fill the manifest, so that a short workload gets it rewritten.
	padding = strings.Repeat("-", 300)
	// These hold for the real clock and for that of testing/synctest.
	past, future = time.Unix(1e6, 0), time.Unix(1e10, 0)
)

// first returns the first n batches.
func (h *history) first(n int) []batch {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := len(h.batches); i < n; i++ {
		rng := rand.New(rand.NewPCG(h.seed, uint64(i)))
		b := batch{changes: []change{{key: fmt.Sprintf("%s%06d", marker, i), value: "x"}}}
		for range 1 + rng.IntN(3) {
			// Deletes, small values, and now and then one above the memtable's size.
			b.changes = append(b.changes, randomChange(rng, []int{0, 0, 0, 1, 10, 10, 50, 50, 200, 200, 600, 2500}[rng.IntN(12)]))
		}
		if h.large {
			b.changes = append(b.changes[:1], randomChange(rng, 2500), randomChange(rng, 2500), randomChange(rng, 2500))
		}
		if h.mixed {
			b.mix(rng, i)
		}
		h.batches = append(h.batches, b)
	}
	return h.batches[:n]
}

func randomChange(rng *rand.Rand, valueBytes int) change {
	value := make([]byte, valueBytes)
	for j := range value {
		value[j] = byte(rng.Uint32())
	}
	return change{key: fmt.Sprintf("%c%s", 'a'+rng.IntN(26), padding), value: string(value)}
}

// mix makes batch i use the other kinds of write. Their turns are fixed, so that a short
// workload has them all.
func (b *batch) mix(rng *rand.Rand, i int) {
	const ingestEvery = 11
	switch {
	case i%ingestEvery == 4:
		b.way = byIngest
		// The longest have too many runs, which are merged before the commit.
		for range []int{0, 4, 4, 10, 10, 40}[rng.IntN(6)] {
			b.changes = append(b.changes, randomChange(rng, 500))
		}
		b.changes = slices.DeleteFunc(b.changes, func(c change) bool { return c.value == "" })
		if rng.IntN(2) == 0 {
			slices.SortStableFunc(b.changes, func(a, b change) int { return strings.Compare(a.key, b.key) })
		}
	case i%3 == 2:
		b.way = byTransact
	case rng.IntN(10) == 0:
		b.changes = append(b.changes, randomChange(rng, 5000))
	}
	for j, c := range b.changes {
		if c.value != "" && !strings.HasPrefix(c.key, marker) {
			b.changes[j].expires = []time.Time{{}, {}, past, future.Add(time.Duration(i) * time.Millisecond)}[rng.IntN(4)]
		}
	}
	if i%4 == 1 || rng.IntN(4) == 0 {
		// The range lies to one side of the markers.
		start := []byte{'a', 'n'}[rng.IntN(2)] + byte(rng.IntN(7))
		deleted := &kv.Range{Start: []byte{start}, End: []byte{start + 1 + byte(rng.IntN(6))}}
		if start > 'm' && rng.IntN(3) == 0 {
			deleted.End = nil
		}
		at := rng.IntN(len(b.changes) + 1)
		if b.way == byIngest {
			at = 0 // it comes first in effect, wherever it stands
		}
		b.changes = slices.Insert(b.changes, at, change{deleted: deleted})
	}
}

// writer is a transaction or an ingest.
type writer interface {
	PutUntil(key, value []byte, expires time.Time) error
	DeleteRange(r kv.Range) error
}

func (b batch) writeTo(w writer, remove func(key []byte) error) (err error) {
	for _, c := range b.changes {
		switch {
		case err != nil:
		case c.deleted != nil:
			err = w.DeleteRange(*c.deleted)
		case c.value == "":
			err = remove([]byte(c.key))
		default:
			err = w.PutUntil([]byte(c.key), []byte(c.value), c.expires)
		}
	}
	return err
}

// write writes the nth batch, counting from 1.
func (h *history) write(db *kv.DB, n int) error {
	next := h.first(n)[n-1]
	switch next.way {
	case byIngest:
		return db.Ingest(func(in *kv.Ingester) error { return next.writeTo(in, nil) })
	case byTransact:
		return db.Transact(func(tx *kv.Tx) error {
			if _, err := tx.Get(fmt.Appendf(nil, "%s%06d", marker, n-2)); err != nil {
				return err
			}
			return next.writeTo(tx, tx.Delete)
		})
	}
	var b kv.Batch
	for _, c := range next.changes {
		switch {
		case c.deleted != nil:
			b.DeleteRange(*c.deleted)
		case c.value == "":
			b.Delete([]byte(c.key))
		default:
			b.PutUntil([]byte(c.key), []byte(c.value), c.expires)
		}
	}
	return db.Write(&b)
}

// state returns the live keys after n batches, which the caller must not change.
func (h *history) state(n int) map[string]change {
	batches := h.first(n)
	h.mu.Lock()
	defer h.mu.Unlock()
	if live, ok := h.states[n]; ok {
		return live
	}
	live := map[string]change{}
	for _, b := range batches {
		for _, c := range b.changes {
			switch r := c.deleted; {
			case r != nil:
				maps.DeleteFunc(live, func(key string, _ change) bool {
					return key >= string(r.Start) && (r.End == nil || key < string(r.End))
				})
			case c.value == "" || c.expires.Equal(past):
				delete(live, c.key)
			default:
				live[c.key] = c
			}
		}
	}
	if h.states == nil {
		h.states = map[int]map[string]change{}
	}
	h.states[n] = live
	return live
}

// features returns those that the first n batches have put in a log.
func (h *history) features(n int) (used []string) {
	for _, b := range h.first(n) {
		for _, c := range b.changes {
			if c.deleted != nil && b.way != byIngest {
				used = append(used, sstable.FeatureRanges)
			} else if !c.expires.IsZero() && b.way != byIngest {
				used = append(used, sstable.FeatureExpiry)
			}
		}
	}
	return used
}

// reader is a store or a snapshot.
type reader interface {
	Get(key []byte) ([]byte, error)
	NewIterator(r kv.Range) *kv.Iterator
}

// check returns n if db holds exactly the first n batches, for an n in [least, most].
func (h *history) check(db reader, least, most int) (n int, err error) {
	var got []change
	it := db.NewIterator(kv.Range{})
	for key, value := range it.All() {
		if got = append(got, change{key: string(key), value: string(value), expires: it.Expiry()}); strings.HasPrefix(string(key), marker) {
			n++
		}
	}
	if err := it.Close(); err != nil {
		return 0, err
	}
	if n < least || n > most {
		return 0, fmt.Errorf("the store has %d batches, want %d to %d", n, least, most)
	}
	want := h.state(n)
	for _, c := range got {
		if w, ok := want[c.key]; !ok || c.value != w.value || !c.expires.Equal(w.expires) {
			return 0, fmt.Errorf("after %d batches a scan has %.12q = %.12q until %v, want %.12q until %v", n, c.key, c.value, c.expires, w.value, w.expires)
		}
	}
	if len(got) != len(want) {
		return 0, fmt.Errorf("after %d batches a scan has %d keys, want %d", n, len(got), len(want))
	}
	return n, h.checkLookups(db, n, want)
}

// checkLookups looks up some keys of one old batch and of the newest.
func (h *history) checkLookups(db reader, n int, want map[string]change) error {
	if n == 0 {
		return nil
	}
	batches := h.first(n)
	for _, b := range []batch{batches[n/2], batches[n-1]} {
		for _, c := range b.changes[:min(len(b.changes), 5)] {
			value, err := db.Get([]byte(c.key))
			if err != nil && !errors.Is(err, kv.ErrNotFound) {
				return err
			}
			if string(value) != want[c.key].value {
				return fmt.Errorf("after %d batches Get has %.12q = %.12q, want %.12q", n, c.key, value, want[c.key].value)
			}
		}
	}
	return nil
}
