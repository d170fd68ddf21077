package keyspace

import (
	"encoding"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"
)

// A dump is a header and then the saved filter in chunks, each of which starts
// with the size of the whole.
const (
	dumpMagic        = "kvserver dump\x00"
	dumpVersion      = 1
	chunkPrefixBytes = 8

	dumpIdleTimeout = 5 * time.Minute // since its last use
	maxCachedDumps  = 1024
)

// ErrDumpIterator means that Dump never returned an iterator, or that the filter has
// changed and the copy that was being dumped is no longer cached.
var ErrDumpIterator = errors.New("invalid iterator: it belongs to no dump in progress; start again from 0")

// position is a dump's iterator from 2 up. It fits a float64, for JavaScript.
type dumpIterator struct {
	tag    uint32 // tells one state of one filter from another
	chunks int64  // that have been given
	last   bool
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
	p, now := parseDumpIterator(iter), uint32(f.meta.ID*0x9e3779b1+f.seq)
	switch {
	case iter == 1:
		p = dumpIterator{tag: now}
	case iter < 0 || p.last:
		return 0, nil, nil
	}
	key := dumpKey{f.meta.ID, p.tag}
	var data []byte
	if iter != 1 { // a new dump must not take another's image
		data = t.s.dumps.take(key)
	}
	if data == nil {
		if p.tag != now {
			return 0, nil, ErrDumpIterator
		}
		var m encoding.BinaryMarshaler = f.Bloom
		if f.Cuckoo != nil {
			m = f.Cuckoo
		}
		if data, err = m.MarshalBinary(); err != nil {
			return 0, nil, err
		}
	}
	size := int64(len(data))
	start, end := p.chunks*partBytes, min((p.chunks+1)*partBytes, size)
	if start >= size {
		return 0, nil, nil
	}
	if p.chunks, p.last = p.chunks+1, end == size; !p.last {
		t.s.dumps.keep(key, data, t.s.maxFilterBytes)
	}
	return p.iter(), append(binary.BigEndian.AppendUint64(nil, uint64(size)), data[start:end]...), nil
}

// images holds a saved filter for each dump under way, so that writes cannot tear
// it. A client's pool may fetch each chunk on another connection.
type dumpCache struct {
	mu   sync.Mutex
	list []*cachedDump // the longest unused first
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

// take removes and returns one of the images with that key, or returns nil.
func (m *dumpCache) take(key dumpKey) []byte {
	return m.remove(func(im *cachedDump) bool { return im.key == key })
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
	im := m.list[i]
	im.expiry.Stop()
	m.list = slices.Delete(m.list, i, i+1)
	return im.data
}

// keep adds an image, and drops older ones until all fit in maxBytes.
func (m *dumpCache) keep(key dumpKey, data []byte, maxBytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	total := int64(len(data))
	for _, im := range m.list {
		total += int64(len(im.data))
	}
	for len(m.list) >= maxCachedDumps || len(m.list) > 0 && total > maxBytes {
		total -= int64(len(m.removeAt(0)))
	}
	im := &cachedDump{key: key, data: data}
	im.expiry = time.AfterFunc(dumpIdleTimeout, func() { m.remove(func(other *cachedDump) bool { return other == im }) })
	m.list = append(m.list, im)
}

func (m *dumpCache) clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.list) > 0 {
		m.removeAt(0)
	}
}
