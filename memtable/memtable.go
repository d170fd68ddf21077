// Package memtable holds the store's newest writes in memory, until they are
// flushed to a table.
//
// Entries are appended to an arena. A hash table finds a key's newest entry,
// behind a Bloom filter that is small enough to stay in the processor's cache.
// While iterators are in use, the writer sorts the entries about a thousand at a
// time, which costs far less than inserting each into a skip list.
package memtable

import (
	"bytes"
	"hash/maphash"
	"iter"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/internal/cpu"
)

const (
	// A lookup at an old snapshot follows this many versions of a key, and then
	// turns to binary search.
	maxSteps = 256
	// The filter has a byte for each typical entry of a full memtable.
	typicalEntryBytes = 96
)

// Memtable holds less than 3 GiB of entries. One goroutine at a time may Add,
// while any number look keys up without locks.
type Memtable struct {
	filter *filter.LineBloom
	// The hash table has a random seed of its own, so that keys chosen to
	// collide under the filters' fixed hash cannot make it slow.
	seed maphash.Seed

	// These are replaced as they grow. A reader loads a ref or the count first
	// and these after it, so that they are new enough to hold that entry.
	arena   atomic.Pointer[arena]
	slots   atomic.Pointer[[]uint64] // 32 bits of hash, then a ref; linear probing
	inOrder atomic.Pointer[[]ref]    // of arrival

	ranges      atomic.Pointer[entry.RangeTombstones]
	rangeSeq    atomic.Uint64 // of the newest in ranges
	count, size atomic.Int64
	capacity    int64

	// These belong to the writer.
	keys        int
	added       int64 // entries, of which count leaves out an unfinished batch
	recordBytes int64
	free        ref // the start of what is left of the newest shared chunk
	freeBytes   int
	spareChunks [][]byte // see Reuse

	sorted sortedRuns
}

// New returns a memtable that expects to take capacity bytes, and can take more.
func New(capacity int64) *Memtable {
	m := &Memtable{filter: filter.NewLineBloom(int(capacity/typicalEntryBytes), 8), seed: maphash.MakeSeed(), capacity: capacity}
	m.arena.Store(&arena{nil})
	m.slots.Store(new(make([]uint64, 8)))
	m.inOrder.Store(new(make([]ref, 8)))
	return m
}

// Size returns the memory that the entries, the hash table and the sorted runs take. It
// is 0 for an empty memtable. The filter adds about 1% of the capacity.
func (m *Memtable) Size() int64 { return m.size.Load() }

// Add copies in an entry that is newer than all the others.
func (m *Memtable) Add(e *entry.Entry) {
	m.AddToBatch(e)
	m.EndBatch()
}

// AddToBatch is Add, but readers may miss the entry until EndBatch. So iterators never
// spend time sorting a batch that its writer is about to sort.
func (m *Memtable) AddToBatch(e *entry.Entry) {
	if e.Kind == entry.DeleteRange {
		m.addRange(e)
		return
	}
	hash := m.hash(e.Key)
	slot, older := m.find(e.Key, hash)
	r := m.allocate(SizeOf(e))
	m.arena.Load().write(r, e, older)
	atomic.StoreUint64(slot, uint64(hash)<<32|uint64(r))
	if older == 0 {
		m.filter.Add(filter.Hash(e.Key))
		m.keys++
		if 8*m.keys > 5*len(*m.slots.Load()) {
			m.growSlots()
		}
	}
	m.noteArrival(r)
}

// EndBatch lets readers see all entries.
func (m *Memtable) EndBatch() {
	m.sortAhead()
	m.publish()
}

// AddUnindexed is a quicker AddToBatch for a memtable that will only be iterated over, in
// which the later of two entries for a key counts as the newer. It returns the new Size.
func (m *Memtable) AddUnindexed(e *entry.Entry) int64 {
	r := m.allocate(SizeOf(e))
	m.arena.Load().write(r, e, 0)
	m.noteArrival(r)
	return m.bytes()
}

// addRange keeps a range tombstone apart from the other entries, as it has no one key.
func (m *Memtable) addRange(e *entry.Entry) {
	const overhead = 128
	m.ranges.Store(m.Ranges().With(e.RangeTombstone()))
	m.rangeSeq.Store(e.Seq)
	m.recordBytes += 2*e.Size() + overhead
}

// Ranges returns the range tombstones, which lookups and iterators leave to their read point.
func (m *Memtable) Ranges() *entry.RangeTombstones { return m.ranges.Load() }

func (m *Memtable) noteArrival(r ref) {
	inOrder := *m.inOrder.Load()
	if m.added == int64(len(inOrder)) {
		grown := append(inOrder, make([]ref, len(inOrder))...)
		m.inOrder.Store(&grown)
		inOrder = grown
	}
	inOrder[m.added] = r
	m.added++
}

func (m *Memtable) publish() {
	m.count.Store(m.added)
	m.size.Store(m.bytes())
}

// bytes is Size for the writer.
func (m *Memtable) bytes() int64 {
	if m.recordBytes == 0 {
		return 0
	}
	return m.recordBytes + int64(8*len(*m.slots.Load())+4*len(*m.inOrder.Load())) + 16*max(0, m.added-1)
}

// growSlots doubles the hash table. Once the memtable is clearly in use, it goes straight
// to the size that a full one will need, which spares moving every key again and again.
func (m *Memtable) growSlots() {
	old := *m.slots.Load()
	size := 2 * len(old)
	for len(old) == 1<<13 && float64(size)*float64(m.bytes()) < float64(len(old))*float64(m.capacity)*3/4 && size < 1<<20 {
		size *= 2
	}
	slots, mask := make([]uint64, size), uint64(size-1)
	for _, word := range old {
		if word != 0 {
			j := word >> 32 & mask
			for slots[j] != 0 {
				j = (j + 1) & mask
			}
			slots[j] = word
		}
	}
	m.slots.Store(&slots)
}

func (m *Memtable) hash(key []byte) uint32 { return uint32(maphash.Bytes(m.seed, key)) }

// find returns the key's slot and its newest entry, or an empty slot and zero.
func (m *Memtable) find(key []byte, hash uint32) (*uint64, ref) {
	slots := *m.slots.Load()
	for i := hash; ; i++ {
		slot := &slots[i&uint32(len(slots)-1)]
		word := atomic.LoadUint64(slot)
		if word == 0 || uint32(word>>32) == hash && bytes.Equal(m.arena.Load().key(ref(word)), key) {
			return slot, ref(word)
		}
	}
}

// MayContain asks the filter about a key's filter.Hash.
func (m *Memtable) MayContain(hash uint64) bool { return m.Size() > 0 && m.filter.MayContain(hash) }

// Get finds the version of key that a reader sees, and points e at it, read-only.
func (m *Memtable) Get(key []byte, at *entry.ReadPoint, e *entry.Entry) entry.Visibility {
	_, r := m.find(key, m.hash(key))
	if r == 0 {
		return entry.Absent
	}
	a := *m.arena.Load()
	for steps := 0; r != 0; steps++ {
		if steps == maxSteps {
			return m.getSorted(key, at, e)
		}
		a.read(r, e)
		if visibility := at.Judge(e); visibility != entry.TooNew {
			return visibility
		}
		r = a.older(r)
	}
	return entry.TooNew
}

// SeqOf returns the sequence number of key's newest entry, or 0 if it has none.
func (m *Memtable) SeqOf(key []byte) uint64 {
	var e entry.Entry
	if _, r := m.find(key, m.hash(key)); r != 0 {
		m.arena.Load().read(r, &e)
	}
	return e.Seq
}

// IsFirstOfKey reports whether an entry of this memtable is its key's oldest. For one
// that has been overwritten many times, it may say no in error.
func (m *Memtable) IsFirstOfKey(e *entry.Entry) bool {
	_, r := m.find(e.Key, m.hash(e.Key))
	a := *m.arena.Load()
	for steps := 0; a.older(r) != 0 && steps < maxSteps; steps++ {
		r = a.older(r)
	}
	var oldest entry.Entry
	a.read(r, &oldest)
	return a.older(r) == 0 && oldest.Seq == e.Seq
}

// entries returns those added so far, oldest first, and an arena that has them.
func (m *Memtable) entries() (arena, []ref) {
	count := m.count.Load()
	return *m.arena.Load(), (*m.inOrder.Load())[:count]
}

// LastSeq returns the newest entry's sequence number, or 0 if there is none.
func (m *Memtable) LastSeq() uint64 {
	var e entry.Entry
	if a, refs := m.entries(); len(refs) > 0 {
		a.read(refs[len(refs)-1], &e)
	}
	return max(e.Seq, m.rangeSeq.Load())
}

// Since yields, oldest first, the entries that are newer than seq.
func (m *Memtable) Since(seq uint64) iter.Seq[*entry.Entry] {
	return func(yield func(*entry.Entry) bool) {
		var e entry.Entry
		a, refs := m.entries()
		// Each entry has a number of its own, so at most last-seq of them are newer.
		last := m.LastSeq()
		refs = refs[len(refs)-int(min(last-min(seq, last), uint64(len(refs)))):]
		first := sort.Search(len(refs), func(i int) bool {
			a.read(refs[i], &e)
			return e.Seq > seq
		})
		for _, r := range refs[first:] {
			a.read(r, &e)
			if !yield(&e) {
				return
			}
		}
	}
}

// Sample returns the keys of about n entries, spread evenly over the time that they arrived.
func (m *Memtable) Sample(n int) (keys [][]byte) {
	a, refs := m.entries()
	for i := 0; i < len(refs); i += len(refs)/n | 1 {
		keys = append(keys, a.key(refs[i]))
	}
	return keys
}

// PrefetchAdd starts fetching from main memory what an Add of each key will need.
func (m *Memtable) PrefetchAdd(keys ...[]byte) {
	slots := *m.slots.Load()
	mask := uint32(len(slots) - 1)
	var hashes [32]uint32
	for group := range slices.Chunk(keys, len(hashes)) {
		for i, key := range group {
			hashes[i] = m.hash(key)
			m.PrefetchFilter(filter.Hash(key))
		}
		for _, hash := range hashes[:len(group)] {
			cpu.Prefetch(slots[hash&mask:][:1])
		}
		// To overwrite a key, Add compares it with the one in its entry. A lone key would only wait here.
		for i := 0; i < len(group) && len(group) > 1; i++ {
			if r := m.likelyEntry(hashes[i]); r != 0 {
				m.arena.Load().prefetchKey(r, len(group[i]))
			}
		}
	}
}

// PrefetchFilter starts fetching what MayContain will read.
func (m *Memtable) PrefetchFilter(hash uint64) {
	if m.Size() > 0 {
		m.filter.Prefetch(hash)
	}
}

// PrefetchSlot starts fetching the key's place in the hash table.
func (m *Memtable) PrefetchSlot(key []byte) {
	slots := *m.slots.Load()
	cpu.Prefetch(slots[m.hash(key)&uint32(len(slots)-1):][:1])
}

// PrefetchEntry starts fetching the key's entry. It should come some time after PrefetchSlot.
func (m *Memtable) PrefetchEntry(key []byte) {
	if r := m.likelyEntry(m.hash(key)); r != 0 {
		m.arena.Load().prefetch(r)
	}
}

// likelyEntry is find without the comparison of keys, which would wait for main memory.
func (m *Memtable) likelyEntry(hash uint32) ref {
	slots := *m.slots.Load()
	for i := hash; ; i++ {
		if word := atomic.LoadUint64(&slots[i&uint32(len(slots)-1)]); word == 0 || uint32(word>>32) == hash {
			return ref(word)
		}
	}
}
