package keyspace

import (
	"encoding/binary"
	"fmt"

	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/kv"
)

// filterOverheadBytes accounts for the structures around a filter's bits, so that
// the memory limit also bounds the number of tiny filters.
const filterOverheadBytes = 512

// maxLayers bounds the time per item, since each item may visit every layer. Only
// a filter whose layers do not grow in size can reach it.
const maxLayers = 256

// Filter is a named filter. Either Bloom or Cuckoo is set. Callers may only read
// them, and only until the Tx ends, waits, detaches or goes from Read to Write.
//
// Its fields belong to the holder of its key lock or, if there is none, to the
// holder of the keyspace lock. Only name and meta.Kind never change.
type Filter struct {
	Bloom  *filter.Scalable
	Cuckoo *filter.Cuckoo

	name         string
	meta         meta
	seq          uint64 // the number of changes ever made
	changes      []byte // the changes not yet committed
	loggedBytes  int64  // the size of the changes stored since the snapshot
	chargedBytes int64  // its share of Space.filterBytes
	refusedBytes int64  // the size of the layer that it was last refused, until it grows
	dirty        bool   // it is in pending.dirty
	queued       bool   // it is in Space.snapshotQueue, or is being saved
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

// cost returns the memory charged for f if its bits take size bytes.
func (f *Filter) cost(size int64) int64 { return size + filterOverheadBytes + int64(len(f.name)) }

// build gives f an empty filter with its Params, if reserve accepts the size.
func (f *Filter) build(reserve func(f *Filter, bytes int64) error) error {
	p := f.meta.Params
	bloom := filter.ScalableOptions{Capacity: int(p.Capacity), Rate: p.Rate, Expansion: int(p.Expansion)}
	cuckoo := filter.CuckooOptions{
		Capacity: int(p.Capacity), Rate: p.Rate, Expansion: int(p.Expansion),
		BucketSize: int(p.BucketSize), MaxKicks: int(p.MaxKicks),
	}
	measure := bloom.Size
	if f.meta.Kind == Cuckoo {
		measure = cuckoo.Size
	}
	size, err := measure()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrParams, err)
	}
	if err := reserve(f, f.cost(size)); err != nil {
		return err
	}
	// Size has checked the options, so a reservation is never left unused.
	if f.meta.Kind == Cuckoo {
		f.Cuckoo, err = filter.NewCuckooWith(cuckoo)
	} else {
		f.Bloom, err = filter.NewScalableWith(bloom)
	}
	return err
}

// Filter returns the filter of that kind under a key, or nil if the key holds
// anything else. It never reads the store.
func (t *Tx) Filter(key []byte, kind Kind) (*Filter, error) {
	f := t.filters[string(key)]
	switch {
	case f == nil || f.meta.Kind != kind:
		return nil, nil
	case f.meta.From == fromPartialDump:
		return nil, ErrLoading
	}
	return f, nil
}

// Create makes an empty filter under a key that holds nothing.
func (t *Tx) Create(key []byte, kind Kind, params Params) (*Filter, error) {
	if err := CheckFilterKey(key); err != nil {
		return nil, err
	}
	f := &Filter{name: string(key), meta: meta{Kind: kind, From: fromParams, Params: params}}
	if err := f.build(t.s.reserve); err != nil {
		return nil, err
	}
	t.insert(f)
	return f, nil
}

// CheckFilterKey returns an error if a key cannot hold a filter.
func CheckFilterKey(key []byte) error {
	if limit := kv.MaxKeySize - len(metaPrefix); len(key) > limit {
		return fmt.Errorf("a filter's key may take %d bytes", limit)
	}
	return CheckKey(key)
}

// Add adds an item and reports whether it was stored. A Bloom filter skips an item
// that it seems to hold already. The error may be filter.ErrFull or ErrNoMemory.
func (t *Tx) Add(f *Filter, hash uint64) (stored bool, err error) {
	if f.Bloom != nil {
		stored, err = t.s.addToBloom(f, hash)
	} else {
		err = f.Cuckoo.AddHash(hash)
		stored = err == nil
	}
	if stored {
		t.logChange(f, opAdd, hash)
	}
	return stored, err
}

// addToBloom avoids asking for a layer that would be refused again, because sizing
// a layer takes far longer than an add.
func (s *Space) addToBloom(f *Filter, hash uint64) (stored bool, err error) {
	if f.refusedBytes > 0 && !f.Bloom.MayContainHash(hash) {
		if f.layers() >= maxLayers {
			return false, filter.ErrFull
		}
		if f.refusedBytes > s.maxFilterBytes-s.filterBytes.Load() {
			return false, ErrNoMemory
		}
	}
	return f.Bloom.TryAddHash(hash)
}

// Remove deletes one copy of an item from a cuckoo filter, and reports whether the
// filter seemed to hold one.
func (t *Tx) Remove(f *Filter, hash uint64) bool {
	found := f.Cuckoo.DeleteHash(hash)
	if found {
		t.logChange(f, opDelete, hash)
	}
	return found
}

func (t *Tx) logChange(f *Filter, op byte, hash uint64) {
	f.changes = append(f.changes, op)
	f.changes = binary.BigEndian.AppendUint64(f.changes, hash)
	f.seq++
	t.pending.markDirty(f)
	t.s.recharge(f)
}

// reserve charges f for memory that it is about to allocate, if the limit allows.
func (s *Space) reserve(f *Filter, bytes int64) error {
	for {
		used := s.filterBytes.Load()
		if bytes > s.maxFilterBytes-used {
			return ErrNoMemory
		}
		if s.filterBytes.CompareAndSwap(used, used+bytes) {
			f.chargedBytes += bytes
			return nil
		}
	}
}

// recharge charges f for exactly the memory that it now has.
func (s *Space) recharge(f *Filter) {
	if cost := f.cost(f.size()); cost != f.chargedBytes {
		s.filterBytes.Add(cost - f.chargedBytes)
		f.chargedBytes = cost
	}
}

// insert adds a new filter to memory and to the pending writes.
func (t *Tx) insert(f *Filter) {
	f.meta.ID = t.s.nextID.Add(1) - 1
	t.register(f)
	// Open does not write the version, so a store without filters has only users' keys.
	t.pending.put([]byte(versionKey), []byte(layoutVersion))
	t.putMeta(f)
}

func (t *Tx) putMeta(f *Filter) {
	t.pending.put(metaKey(f.name), f.meta.encode())
	t.pending.markDirty(f)
}

// drop deletes a filter. Its data records are deleted in the background, after the commit.
func (t *Tx) drop(f *Filter) {
	t.unregister(f)
	t.pending.delete(metaKey(f.name))
	t.pending.markDirty(f)
}

// register files f under its name, and subjects it to the limits on growth.
func (t *Tx) register(f *Filter) {
	s := t.s
	beforeGrow := func(bytes int64) error {
		err := filter.ErrFull
		if f.layers() < maxLayers {
			err = s.reserve(f, bytes)
		}
		f.refusedBytes = 0
		if err != nil {
			f.refusedBytes = bytes
		}
		return err
	}
	if f.Bloom != nil {
		f.Bloom.BeforeGrow = beforeGrow
	} else if f.Cuckoo != nil {
		f.Cuckoo.BeforeGrow = beforeGrow
	}
	t.filters[f.name] = f
	s.recharge(f)
}

// unregister frees the filter's bits at once, since queues may refer to f for a while.
func (t *Tx) unregister(f *Filter) {
	delete(t.filters, f.name)
	t.s.filterBytes.Add(-f.chargedBytes)
	f.Bloom = nil
	f.Cuckoo = nil
}
