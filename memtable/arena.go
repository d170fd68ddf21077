package memtable

import (
	"encoding/binary"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/cpu"
)

// EntryOverhead is what a record takes beyond its key and value: its sequence
// number and kind (8 bytes), the key's previous record, and two lengths (4 each).
const EntryOverhead = 20

const (
	alignment     = 8
	maxChunkBytes = alignment << 16
	// A larger record gets a chunk of its own.
	maxSharedBytes = maxChunkBytes / 8
)

var le = binary.LittleEndian

// ref locates a record: 16 bits for its chunk, and 16 for its place in that. Chunk 0
// stays empty, so that zero means none.
type ref uint32

// arena holds records in chunks, so that it grows with no copying. A record never
// changes once it is written.
type arena [][]byte

func (a arena) record(r ref) []byte { return a[r>>16][alignment*(r&0xffff):] }

func (a arena) key(r ref) []byte {
	record := a.record(r)
	return record[EntryOverhead:][:le.Uint32(record[12:])]
}

func (a arena) older(r ref) ref { return ref(le.Uint32(a.record(r)[8:])) }

func (a arena) read(r ref, e *entry.Entry) {
	record := a.record(r)
	keyEnd := EntryOverhead + le.Uint32(record[12:])
	e.Key, e.Value = record[EntryOverhead:keyEnd], record[keyEnd:][:le.Uint32(record[16:])]
	e.Unpack(le.Uint64(record))
}

func (a arena) write(r ref, e *entry.Entry, older ref) {
	record := a.record(r)
	le.PutUint64(record, e.Word())
	le.PutUint32(record[8:], uint32(older))
	le.PutUint32(record[12:], uint32(len(e.Key)))
	copy(record[EntryOverhead:], e.Key)
	value := append(e.AppendExpiry(record[EntryOverhead+len(e.Key):][:0]), e.Value...)
	le.PutUint32(record[16:], uint32(len(value)))
}

// SizeOf returns the size of an entry's record.
func SizeOf(e *entry.Entry) int {
	if e.Expires != 0 {
		return EntryOverhead + len(e.Key) + entry.ExpiryBytes + len(e.Value)
	}
	return EntryOverhead + len(e.Key) + len(e.Value)
}

// prefetch starts fetching as much of a record as a typical one has.
func (a arena) prefetch(r ref) {
	const prefetchBytes = 160
	record := a.record(r)
	cpu.Prefetch(record[:min(len(record), prefetchBytes)])
}

// prefetchKey starts fetching a key's bytes from depth on.
func (a arena) prefetchKey(r ref, depth int) {
	record := a.record(r)
	cpu.Prefetch(record[:min(len(record), EntryOverhead+depth+8, 256)])
}

// allocate finds room for a record. Chunks start small, so that a small store is cheap.
func (m *Memtable) allocate(size int) ref {
	size = (size + alignment - 1) &^ (alignment - 1)
	m.recordBytes += int64(size)
	if size > maxSharedBytes {
		return m.addChunk(size)
	}
	if size > m.freeBytes {
		m.recordBytes += int64(m.freeBytes)
		m.freeBytes = int(min(max(m.recordBytes, 512), maxChunkBytes))
		m.free = m.addChunk(m.freeBytes)
	}
	r := m.free
	m.free += ref(size / alignment)
	m.freeBytes -= size
	return r
}

// Reuse gives m the memory of another memtable, which nobody may be reading any more.
func (m *Memtable) Reuse(other *Memtable) {
	for _, chunk := range *other.arena.Load() {
		if len(chunk) == maxChunkBytes {
			m.spareChunks = append(m.spareChunks, chunk)
		}
	}
}

func (m *Memtable) addChunk(size int) ref {
	var chunk []byte
	if last := len(m.spareChunks) - 1; last >= 0 && size == maxChunkBytes {
		chunk, m.spareChunks = m.spareChunks[last], m.spareChunks[:last]
	} else {
		chunk = make([]byte, size)
	}
	a := append(*m.arena.Load(), chunk)
	m.arena.Store(&a)
	return ref(len(a)-1) << 16
}
