// Package memtable holds the store's newest writes in memory, until they are
// flushed to a table.
//
// Entries are appended to one byte array. A hash table finds a key's newest
// entry, behind a Bloom filter that is small enough to stay in the processor's
// cache. Nothing is sorted until an iterator or a flush asks, so writes and
// point lookups never pay for order.
package memtable

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/internal/cpu"
)

// EntryOverhead is what an entry takes beyond its key and value: its sequence
// number and kind (8 bytes), the key's previous entry, and two lengths (4 each).
const EntryOverhead = 20

const (
	firstArenaBytes = 64 << 10
	firstSlots      = 256
	// A lookup at an old snapshot follows this many versions of a key, and then
	// turns to binary search.
	maxSteps = 256
	// The filter has this many bits for each typical entry of a full memtable.
	filterBits, typicalEntryBytes = 8, 96
)

var le = binary.LittleEndian

// ref is where an entry starts in the arena, plus one, so that zero means none.
type ref uint32

// arena holds entries back to back. Bytes, once written, never change.
type arena []byte

func (a arena) key(r ref) []byte {
	record := a[r-1:]
	return record[EntryOverhead:][:le.Uint32(record[12:])]
}

// prefetch starts fetching as much of an entry as a typical one has.
func (a arena) prefetch(r ref) {
	const prefetchBytes = 160
	record := a[r-1:]
	cpu.Prefetch(record[:min(len(record), prefetchBytes)])
}

func (a arena) older(r ref) ref { return ref(le.Uint32(a[r-1+8:])) }

// read fills e and returns the entry that was added after it.
func (a arena) read(r ref, e *entry.Entry) (next ref) {
	record := a[r-1:]
	keyEnd := EntryOverhead + le.Uint32(record[12:])
	end := keyEnd + le.Uint32(record[16:])
	e.Seq, e.Kind = entry.Unpack(le.Uint64(record))
	e.Key, e.Value = record[EntryOverhead:keyEnd], record[keyEnd:end]
	return r + ref(end)
}

// Memtable holds less than 2 GiB of entries. One goroutine at a time may Add,
// while any number read without locks.
type Memtable struct {
	filter *filter.LineBloom
	// The hash table has a random seed of its own, so that keys chosen to
	// collide under the filters' fixed hash cannot make it slow.
	seed maphash.Seed

	// Both grow by being copied. A reader loads a ref first and the arena
	// after it, so that the arena is new enough to hold that entry.
	arena atomic.Pointer[arena]
	slots atomic.Pointer[[]atomic.Uint64] // 32 bits of hash, then a ref; linear probing

	size     atomic.Int64
	capacity int64
	keys     int
	lastSeq  uint64

	sortMu     sync.Mutex
	sorted     [][]ref // oldest first; each is immutable
	sortedSize int64
}

// New returns a memtable that expects to hold capacity bytes, and can hold more.
func New(capacity int64) *Memtable {
	m := &Memtable{
		filter:   filter.NewLineBloom(int(capacity/typicalEntryBytes), filterBits),
		seed:     maphash.MakeSeed(),
		capacity: capacity,
	}
	m.arena.Store(new(arena))
	m.slots.Store(new(make([]atomic.Uint64, firstSlots)))
	return m
}

// Size returns the bytes that the entries take, overhead included.
func (m *Memtable) Size() int64 { return m.size.Load() }

// LastSeq returns the newest entry's sequence number. It must not race with Add.
func (m *Memtable) LastSeq() uint64 { return m.lastSeq }

// PrefetchSlot starts fetching from main memory the slot that an Add or Get of key will need.
func (m *Memtable) PrefetchSlot(key []byte) {
	slots := *m.slots.Load()
	cpu.Prefetch(slots[m.hash(key)&uint32(len(slots)-1):][:1])
}

// PrefetchEntry starts fetching the key's entry. It should come some time after PrefetchSlot.
func (m *Memtable) PrefetchEntry(key []byte) {
	hash, slots := m.hash(key), *m.slots.Load()
	for i := hash; ; i++ {
		word := slots[i&uint32(len(slots)-1)].Load()
		if word == 0 {
			return
		}
		if uint32(word>>32) == hash {
			m.arena.Load().prefetch(ref(word))
			return
		}
	}
}

// Add copies in an entry that is newer than all the others.
func (m *Memtable) Add(e *entry.Entry) {
	key, value := e.Key, e.Value
	start := m.size.Load()
	end := start + EntryOverhead + e.Size()
	record := m.grownTo(end)[start:end]
	hash := m.hash(key)
	slot, older := m.find(key, hash)

	le.PutUint64(record, entry.Pack(e.Seq, e.Kind))
	le.PutUint32(record[8:], uint32(older))
	le.PutUint32(record[12:], uint32(len(key)))
	le.PutUint32(record[16:], uint32(len(value)))
	copy(record[EntryOverhead:], key)
	copy(record[EntryOverhead+len(key):], value)

	slot.Store(uint64(hash)<<32 | uint64(start+1))
	m.size.Store(end)
	m.lastSeq = e.Seq
	if older == 0 {
		m.filter.Add(filter.Hash(key))
		m.keys++
		if 2*m.keys > len(*m.slots.Load()) {
			m.growSlots()
		}
	}
}

// grownTo returns an arena of at least size bytes. It starts small, so that an
// idle store is cheap, and then goes to full size in one step.
func (m *Memtable) grownTo(size int64) arena {
	old := *m.arena.Load()
	if size <= int64(len(old)) {
		return old
	}
	want := min(firstArenaBytes, m.capacity)
	if size > want {
		want = m.capacity
	}
	if size > want {
		want = size + size/4
	}
	grown := make(arena, want)
	copy(grown, old)
	m.arena.Store(&grown)
	return grown
}

func (m *Memtable) growSlots() {
	old := *m.slots.Load()
	slots := make([]atomic.Uint64, 4*len(old))
	mask := uint64(len(slots) - 1)
	for i := range old {
		if word := old[i].Load(); word != 0 {
			j := word >> 32 & mask
			for slots[j].Load() != 0 {
				j = (j + 1) & mask
			}
			slots[j].Store(word)
		}
	}
	m.slots.Store(&slots)
}

func (m *Memtable) hash(key []byte) uint32 { return uint32(maphash.Bytes(m.seed, key)) }

// find returns the key's slot and its newest entry, or an empty slot and zero.
func (m *Memtable) find(key []byte, hash uint32) (*atomic.Uint64, ref) {
	slots := *m.slots.Load()
	for i := hash; ; i++ {
		slot := &slots[i&uint32(len(slots)-1)]
		word := slot.Load()
		if word == 0 || uint32(word>>32) == hash && bytes.Equal(m.arena.Load().key(ref(word)), key) {
			return slot, ref(word)
		}
	}
}

// MayContain asks the filter about a key's filter.Hash.
func (m *Memtable) MayContain(hash uint64) bool { return m.Size() > 0 && m.filter.MayContain(hash) }

// Get finds the version of key that a reader sees. A Live key's value is read-only.
func (m *Memtable) Get(key []byte, at entry.ReadPoint) ([]byte, entry.Visibility) {
	_, r := m.find(key, m.hash(key))
	if r == 0 {
		return nil, entry.Absent
	}
	a := *m.arena.Load()
	for steps := 0; r != 0; steps++ {
		if steps == maxSteps {
			return m.getSorted(key, at)
		}
		var e entry.Entry
		a.read(r, &e)
		if visibility := at.Judge(&e); visibility != entry.TooNew {
			return e.Value, visibility
		}
		r = a.older(r)
	}
	return nil, entry.TooNew
}

// Between yields, oldest first, the entries added while Size went from one
// value to another.
func (m *Memtable) Between(fromSize, toSize int64) iter.Seq[*entry.Entry] {
	return func(yield func(*entry.Entry) bool) {
		var e entry.Entry
		a := *m.arena.Load()
		for r := ref(fromSize + 1); r <= ref(toSize); {
			r = a.read(r, &e)
			if !yield(&e) {
				return
			}
		}
	}
}
