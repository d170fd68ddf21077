package work

import (
	"errors"
	"fmt"
	"math"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
)

// model knows what a store holds while a work changes it. Each write gives a
// key a new value, so a lost write or a stale read is a wrong answer.
// A model is for one goroutine.
type model struct {
	set      dataset.Set
	versions []uint8 // by rank; 0 means that the key is absent
	// loading is set while another goroutine adds version 1 of absent keys, so
	// that a scan may find keys that the model does not have yet.
	loading bool

	value []byte // a buffer for put
}

// newModel returns the model of a store that has just been loaded.
func newModel(set dataset.Set) *model {
	m := &model{set: set, versions: make([]uint8, 2*set.Keys+1), value: make([]byte, set.ValueSize)}
	for i := range set.Keys {
		m.versions[dataset.Rank(i)] = 1
	}
	return m
}

func (m *model) has(rank int) bool { return m.versions[rank] != 0 }

func nextVersion(version uint8) uint8 { return version%math.MaxUint8 + 1 }

// put writes the next version of a key's value.
func (m *model) put(store engine.Store, key []byte, rank int) error {
	m.versions[rank] = nextVersion(m.versions[rank])
	m.set.FillValue(m.value, dataset.Versioned(rank, m.versions[rank]), key)
	return store.Put(key, m.value)
}

// check returns an error unless value is the newest value of a present key.
func (m *model) check(key []byte, rank int, value []byte) error {
	return m.set.Check(dataset.Versioned(rank, m.versions[rank]), key, value)
}

// scan reads n entries with a new iterator, from the key of the given rank on, and checks them.
func (m *model) scan(store engine.Store, from []byte, rank, n int) error {
	scanner, err := store.NewScanner(false)
	if err != nil {
		return err
	}
	return errors.Join(m.checkScan(scanner, from, rank, n), scanner.Close())
}

func (m *model) checkScan(scanner engine.Scanner, from []byte, rank, n int) error {
	var wrong error
	got := 0
	err := scanner.Scan(from, n, func(key, value []byte) {
		got++
		if wrong == nil {
			rank, wrong = m.checkNext(rank, key, value)
		}
	})
	if err != nil || wrong != nil {
		return errors.Join(err, wrong)
	}
	if got > n || got < n && m.nextPresent(rank) < len(m.versions) {
		return fmt.Errorf("scan from %q: got %d entries, want %d", from, got, n)
	}
	return nil
}

// checkNext checks that an entry is the first from a rank on, and returns the rank after it.
func (m *model) checkNext(from int, key, value []byte) (next int, err error) {
	present := m.nextPresent(from)
	for rank := from; m.loading && rank < present; rank++ {
		if m.set.Check(rank, key, value) == nil {
			return rank + 1, nil
		}
	}
	if present == len(m.versions) {
		return present, fmt.Errorf("key %q: found, but never stored", key)
	}
	return present + 1, m.check(key, present, value)
}

// nextPresent returns the first rank from the given one on whose key is present, or len(m.versions).
func (m *model) nextPresent(rank int) int {
	for rank < len(m.versions) && !m.has(rank) {
		rank++
	}
	return rank
}

// checkAll reads and checks the whole store.
func (m *model) checkAll(store engine.Store) error {
	return m.scan(store, m.set.AppendKey(nil, 0), 0, len(m.versions)+1)
}
