package keyspace

import (
	"encoding/binary"
	"fmt"

	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/kv"
)

// filterCostBytes stands for the structures around a filter's bits, so that the
// memory limit bounds the number of tiny filters too.
const filterCostBytes = 512

// maxLayers bounds the time that an item takes, since each may visit every layer.
// Only a filter whose layers do not grow in size can get there.
const maxLayers = 256

// Filter is a named filter. It has Bloom or Cuckoo, which are for reading only,
// and only until the Tx ends or goes from Read to Write.
type Filter struct {
	Bloom  *filter.Scalable
	Cuckoo *filter.Cuckoo

	name         string
	head         head
	seq          uint64 // the number of changes ever made
	changes      []byte // not yet committed
	loggedBytes  int64  // of the changes since the snapshot
	chargedBytes int64  // its share of Space.filterBytes
	touched, due bool   // whether it is in those lists
}

func (f *Filter) size() int64 {
	switch {
	case f.Bloom != nil:
		return f.Bloom.Size()
	case f.Cuckoo != nil:
		return f.Cuckoo.Size()
	}
	return 0
}

func (f *Filter) layers() int {
	if f.Bloom != nil {
		return f.Bloom.Layers()
	}
	return f.Cuckoo.Layers()
}

func (f *Filter) cost(size int64) int64 { return size + filterCostBytes + int64(len(f.name)) }

// build gives f an empty filter of its Shape, if admit accepts the size.
func (f *Filter) build(admit func(bytes int64) error) error {
	sh := f.head.Shape
	bloom := filter.ScalableOptions{Capacity: int(sh.Capacity), Rate: sh.Rate, Expansion: int(sh.Expansion)}
	cuckoo := filter.CuckooOptions{
		Capacity: int(sh.Capacity), Rate: sh.Rate, Expansion: int(sh.Expansion),
		BucketSize: int(sh.BucketSize), MaxKicks: int(sh.MaxKicks),
	}
	measure := bloom.Size
	if f.head.Kind == Cuckoo {
		measure = cuckoo.Size
	}
	size, err := measure()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrShape, err)
	}
	if err := admit(f.cost(size)); err != nil {
		return err
	}
	if f.head.Kind == Cuckoo {
		f.Cuckoo, err = filter.NewCuckooWith(cuckoo)
	} else {
		f.Bloom, err = filter.NewScalableWith(bloom)
	}
	return err
}

// Filter returns the filter of that kind under a key, or nil if the key holds
// anything else. It never reads the store.
func (t *Tx) Filter(key []byte, kind Kind) (*Filter, error) {
	f := t.s.filters[string(key)]
	switch {
	case f == nil || f.head.Kind != kind:
		return nil, nil
	case f.head.From == fromNothing:
		return nil, ErrLoading
	}
	return f, nil
}

// Create makes an empty filter under a key that holds nothing.
func (t *Tx) Create(key []byte, kind Kind, shape Shape) (*Filter, error) {
	if err := checkName(key); err != nil {
		return nil, err
	}
	f := &Filter{name: string(key), head: head{Kind: kind, From: fromShape, Shape: shape}}
	if err := f.build(t.s.admit); err != nil {
		return nil, err
	}
	t.s.insert(f)
	return f, nil
}

func checkName(key []byte) error {
	if limit := kv.MaxKeySize - len(headPrefix); len(key) > limit {
		return fmt.Errorf("a filter's key may take %d bytes", limit)
	}
	return CheckKey(key)
}

// Add adds an item and reports whether it was stored: a Bloom filter skips one
// that it reports already. It may refuse with filter.ErrFull or ErrNoMemory.
func (t *Tx) Add(f *Filter, hash uint64) (stored bool, err error) {
	if f.Bloom != nil {
		stored, err = f.Bloom.TryAddHash(hash)
	} else {
		err = f.Cuckoo.AddHash(hash)
		stored = err == nil
	}
	if stored {
		t.s.record(f, opAdd, hash)
	}
	return stored, err
}

// Remove deletes one copy of an item from a cuckoo filter, if it reports one.
func (t *Tx) Remove(f *Filter, hash uint64) bool {
	found := f.Cuckoo.DeleteHash(hash)
	if found {
		t.s.record(f, opDelete, hash)
	}
	return found
}

func (s *Space) record(f *Filter, op byte, hash uint64) {
	f.changes = binary.BigEndian.AppendUint64(append(f.changes, op), hash)
	f.seq++
	s.pending.touch(f)
	s.charge(f)
}

func (s *Space) admit(bytes int64) error {
	if bytes > s.maxFilterBytes-s.filterBytes {
		return ErrNoMemory
	}
	return nil
}

func (s *Space) charge(f *Filter) {
	cost := f.cost(f.size())
	s.filterBytes, f.chargedBytes = s.filterBytes+cost-f.chargedBytes, cost
}

// insert gives a new filter its place in memory and in the store.
func (s *Space) insert(f *Filter) {
	f.head.ID = s.nextID
	s.nextID++
	s.remember(f)
	// Written here and not by Open, so that a store of plain keys stays just that.
	s.pending.put([]byte(versionKey), []byte(layoutVersion))
	s.putHead(f)
}

func (s *Space) putHead(f *Filter) {
	s.pending.put(headKey(f.name), f.head.encode())
	s.pending.touch(f)
}

// drop deletes a filter. Its data records are swept up after the commit.
func (s *Space) drop(f *Filter) {
	s.forget(f)
	s.pending.delete(headKey(f.name))
	s.pending.touch(f)
}

func (s *Space) remember(f *Filter) {
	admit := func(bytes int64) error {
		if f.layers() >= maxLayers {
			return filter.ErrFull
		}
		return s.admit(bytes)
	}
	if f.Bloom != nil {
		f.Bloom.BeforeGrow = admit
	} else if f.Cuckoo != nil {
		f.Cuckoo.BeforeGrow = admit
	}
	s.filters[f.name] = f
	s.charge(f)
}

// forget frees the bits at once, since lists may hold on to f for a while.
func (s *Space) forget(f *Filter) {
	delete(s.filters, f.name)
	s.filterBytes -= f.chargedBytes
	f.Bloom, f.Cuckoo = nil, nil
}
