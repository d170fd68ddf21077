package keyspace

import (
	"encoding/binary"
	"fmt"
	"time"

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
// holder of the keyspace lock. Only name never changes.
type Filter struct {
	Bloom  *filter.Scalable
	Cuckoo *filter.Cuckoo

	name         string
	meta         meta
	seq          uint64      // the number of changes ever made
	changes      []byte      // the changes not yet committed
	loggedBytes  int64       // the size of the changes stored since the snapshot
	chargedBytes int64       // its share of Space.filterBytes
	refusedBytes int64       // the size of the layer that it was last refused, until it grows
	dirty        bool        // it is in Tx.dirty
	queued       bool        // it is in Space.snapshotQueue, or is being saved
	timer        *time.Timer // set if it expires
}

// filterMap holds filters by name, until they are deleted or the background goroutine
// finds that they have expired.
type filterMap map[string]filterEntry

// filterEntry has a copy of the filter's kind and expiry, for those who do not hold
// its key lock.
type filterEntry struct {
	*Filter
	Entry
}

// live returns the filter under a key, or the zero value if there is none at now.
func (m filterMap) live(key []byte, now Time) filterEntry {
	if f := m[string(key)]; !f.Expires.Passed(now) {
		return f
	}
	return filterEntry{}
}

func (m filterMap) holds(f *Filter) bool { return m[f.name].Filter == f }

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
	f := t.filters.live(key, t.now)
	switch {
	case f.Kind != kind:
		return nil, nil
	case f.meta.From == fromPartialDump:
		return nil, ErrLoading
	}
	return f.Filter, nil
}

// Create makes an empty filter under a key that holds nothing.
func (t *Tx) Create(key []byte, kind Kind, params Params) (*Filter, error) {
	if err := CheckFilterKey(key); err != nil {
		return nil, err
	}
	t.dropFilter(key) // it may have one that has expired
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
	t.markDirty(f)
	touch(t, f.name)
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
	t.putMeta(f)
}

func (t *Tx) putMeta(f *Filter) {
	t.wrote(len(f.name), f.meta.store(t.writes, f.name))
	t.markDirty(f)
	touch(t, f.name)
}

// dropFilter deletes the filter under a key, if there is one, even if it has expired.
func (t *Tx) dropFilter(key []byte) {
	f, ok := t.filters[string(key)]
	if !ok {
		return
	}
	t.remove(f.Filter)
	if f.seq > 0 || f.meta.Parts > 0 {
		t.deleteRange(f.meta.allRecords())
	}
}

// renameFilter moves only the metadata record, since data records go by the ID.
func (t *Tx) renameFilter(f *Filter, name string) {
	moved := &Filter{
		Bloom: f.Bloom, Cuckoo: f.Cuckoo, name: name, meta: f.meta,
		seq: f.seq, changes: f.changes, loggedBytes: f.loggedBytes,
	}
	t.remove(f)
	t.register(moved)
	t.putMeta(moved)
}

// remove deletes a filter from memory, and its metadata record from the store.
func (t *Tx) remove(f *Filter) {
	t.unregister(f)
	t.delete(metaKey(f.name))
	t.markDirty(f)
}

// register files f under its name, and subjects it to its expiry and the limits on growth.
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
	t.filters[f.name] = filterEntry{f, Entry{f.meta.Kind, f.meta.Expires}}
	s.startTimer(f)
	s.recharge(f)
}

// unregister frees the filter's bits at once, since queues may refer to f for a while.
func (t *Tx) unregister(f *Filter) {
	delete(t.filters, f.name)
	f.stopTimer()
	f.Bloom = nil
	f.Cuckoo = nil
	t.s.refund(f.chargedBytes)
}

// unregisterAll replaces the map, so that it takes no longer for many filters than for
// one. Their timers go on, and do no harm. The Tx must have locked all keys.
func (t *Tx) unregisterAll() {
	t.replaced = append(t.replaced, t.filters)
	t.filters = filterMap{}
	if t.detached == nil {
		t.s.filters = t.filters
	}
	t.s.refund(t.s.filterBytes.Load())
}

// refund takes back the charge for filters that have been deleted.
func (s *Space) refund(bytes int64) {
	s.filterBytes.Add(-bytes)
	if s.freedBytes.Add(bytes) >= minReleaseBytes {
		s.wakeBackground()
	}
}
