package keyspace

import (
	"encoding"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"
)

// A dump is a header, followed by the serialized filter in chunks. Each chunk starts
// with the size of the whole serialized filter.
const (
	dumpMagic        = "kvserver dump\x00"
	dumpVersion      = 1
	chunkPrefixBytes = 8

	dumpIdleTimeout = 5 * time.Minute
	maxCachedDumps  = 1024
)

// ErrDumpIterator means that Dump never returned an iterator, or that the filter has
// changed and the copy that was being dumped is no longer cached.
var ErrDumpIterator = errors.New("invalid iterator: it belongs to no dump in progress; start again from 0")

// dumpIterator is the decoded form of a SCANDUMP iterator of 2 or more. The encoded
// form fits a float64, for JavaScript clients.
type dumpIterator struct {
	tag    uint32 // identifies the filter and its version
	chunks int64  // the number of chunks returned so far
	last   bool   // no chunk follows
}

func parseDumpIterator(iter int64) dumpIterator {
	return dumpIterator{uint32(iter >> 21), iter >> 1 & (1<<20 - 1), iter&1 != 0}
}

func (p dumpIterator) iter() int64 {
	iter := int64(p.tag)<<21 | p.chunks<<1
	if p.last {
		iter++
	}
	return iter
}

func dumpHeader(kind Kind) []byte { return append([]byte(dumpMagic), dumpVersion, byte(kind)) }

// Dump returns the chunk that follows iter and the iterator for the next call,
// which is 0 at the end. All chunks show the filter as it was at iter 1.
func (t *Tx) Dump(f *Filter, iter int64) (next int64, chunk []byte, err error) {
	if iter == 0 {
		return 1, dumpHeader(f.meta.Kind), nil
	}
	p, current := parseDumpIterator(iter), uint32(f.meta.ID*0x9e3779b1+f.seq)
	switch {
	case iter == 1:
		p = dumpIterator{tag: current}
	case iter < 0 || p.last:
		return 0, nil, nil
	}
	key := dumpKey{f.meta.ID, p.tag}
	var data []byte
	if iter != 1 { // a new dump must not take the copy of another dump
		data = t.s.dumps.take(key)
	}
	if data == nil {
		if p.tag != current {
			return 0, nil, ErrDumpIterator
		}
		var m encoding.BinaryMarshaler = f.Bloom
		if f.Cuckoo != nil {
			m = f.Cuckoo
		}
		data, err = m.MarshalBinary()
		if err != nil {
			return 0, nil, err
		}
	}
	size := int64(len(data))
	start, end := p.chunks*partBytes, min((p.chunks+1)*partBytes, size)
	if start >= size {
		return 0, nil, nil
	}
	p.chunks++
	p.last = end == size
	if !p.last {
		t.s.dumps.put(key, data, t.s.maxFilterBytes)
	}
	return p.iter(), append(binary.BigEndian.AppendUint64(nil, uint64(size)), data[start:end]...), nil
}

// dumpCache holds a serialized copy of the filter for each dump in progress, so that
// writes cannot make the dump inconsistent. It is shared, because a client's pool may
// fetch each chunk on a different connection. It is safe for concurrent use.
type dumpCache struct {
	mu   sync.Mutex
	list []*cachedDump // least recently used first
}

type dumpKey struct {
	id  uint64
	tag uint32
}

type cachedDump struct {
	key    dumpKey
	data   []byte
	expiry *time.Timer
}

// take removes and returns one of the copies with that key, or returns nil.
func (m *dumpCache) take(key dumpKey) []byte {
	return m.remove(func(entry *cachedDump) bool { return entry.key == key })
}

func (m *dumpCache) remove(match func(*cachedDump) bool) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := slices.IndexFunc(m.list, match); i >= 0 {
		return m.removeAt(i)
	}
	return nil
}

func (m *dumpCache) removeAt(i int) []byte {
	entry := m.list[i]
	entry.expiry.Stop()
	m.list = slices.Delete(m.list, i, i+1)
	return entry.data
}

// put adds a copy, and evicts older ones until all fit in maxBytes.
func (m *dumpCache) put(key dumpKey, data []byte, maxBytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	total := int64(len(data))
	for _, entry := range m.list {
		total += int64(len(entry.data))
	}
	for len(m.list) >= maxCachedDumps || len(m.list) > 0 && total > maxBytes {
		total -= int64(len(m.removeAt(0)))
	}
	entry := &cachedDump{key: key, data: data}
	entry.expiry = time.AfterFunc(dumpIdleTimeout, func() { m.remove(func(other *cachedDump) bool { return other == entry }) })
	m.list = append(m.list, entry)
}

func (m *dumpCache) clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.list) > 0 {
		m.removeAt(0)
	}
}
