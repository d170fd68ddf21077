// Package merge joins several sorted streams of entries into one.
package merge

import (
	"bytes"

	"github.com/siftkv/siftkv/entry"
)

// Iterator is an entry.Iterator over all the entries of its sources.
type Iterator struct {
	// Sources must be in order of age, newest first: that, and not sequence
	// numbers, orders the versions of a key that several of them hold.
	Sources []entry.Iterator

	// The sources that have an entry, the next one first. The root has one child,
	// so that a source which stays ahead, as the largest mostly does, costs one
	// comparison. Below it, the children of i are 2i and 2i+1.
	heap      []cursor
	direction int // +1 or -1
	err       error
}

type cursor struct {
	entry  *entry.Entry
	source int
}

// Reset forgets the sources and keeps the memory.
func (m *Iterator) Reset() {
	clear(m.Sources)
	clear(m.heap[:cap(m.heap)])
	*m = Iterator{Sources: m.Sources[:0], heap: m.heap[:0]}
}

// SeekGE implements entry.Iterator.
func (m *Iterator) SeekGE(key []byte) *entry.Entry {
	return m.start(+1, func(source entry.Iterator) *entry.Entry { return source.SeekGE(key) })
}

// SeekLT implements entry.Iterator.
func (m *Iterator) SeekLT(key []byte) *entry.Entry {
	return m.start(-1, func(source entry.Iterator) *entry.Entry { return source.SeekLT(key) })
}

// Last implements entry.Iterator.
func (m *Iterator) Last() *entry.Entry { return m.start(-1, entry.Iterator.Last) }

// Next implements entry.Iterator.
func (m *Iterator) Next() *entry.Entry {
	e := m.Sources[m.heap[0].source].Next()
	if e != nil && len(m.heap) == 1 {
		return e
	}
	return m.replaceFirst(e)
}

// Prev implements entry.Iterator.
func (m *Iterator) Prev() *entry.Entry { return m.replaceFirst(m.Sources[m.heap[0].source].Prev()) }

// Err implements entry.Iterator.
func (m *Iterator) Err() error { return m.err }

func (m *Iterator) start(direction int, move func(entry.Iterator) *entry.Entry) *entry.Entry {
	m.heap, m.direction = m.heap[:0], direction
	for i, source := range m.Sources {
		if e := move(source); e != nil {
			m.heap = append(m.heap, cursor{e, i})
		} else if m.err = source.Err(); m.err != nil {
			return nil
		}
	}
	if len(m.heap) == 0 {
		return nil
	}
	for i := (len(m.heap) - 1) / 2; i >= 0; i-- {
		m.sink(i)
	}
	return m.heap[0].entry
}

// replaceFirst takes the entry that the first source has just moved to.
func (m *Iterator) replaceFirst(e *entry.Entry) *entry.Entry {
	if e != nil {
		m.heap[0].entry = e
	} else {
		last := len(m.heap) - 1
		if m.err = m.Sources[m.heap[0].source].Err(); m.err != nil || last == 0 {
			return nil
		}
		m.heap[0], m.heap = m.heap[last], m.heap[:last]
	}
	if len(m.heap) > 1 {
		m.sink(0)
	}
	return m.heap[0].entry
}

func (m *Iterator) before(a, b *cursor) bool {
	order := bytes.Compare(a.entry.Key, b.entry.Key)
	if order == 0 {
		order = a.source - b.source
	}
	return order*m.direction < 0
}

func (m *Iterator) sink(i int) {
	heap := m.heap
	for child := max(1, 2*i); child < len(heap); i, child = child, 2*child {
		if i > 0 && child+1 < len(heap) && m.before(&heap[child+1], &heap[child]) {
			child++
		}
		if !m.before(&heap[child], &heap[i]) {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}
