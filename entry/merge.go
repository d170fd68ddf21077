package entry

import "bytes"

// Merger is an Iterator over all the entries of its sources.
type Merger struct {
	// Sources must be in order of age, newest first: that, and not sequence
	// numbers, orders the versions of a key that several of them hold.
	Sources []Iterator

	// A binary heap of the sources that have an entry. The largest source usually
	// stays on top, so the root has only one child to be compared with. Below it,
	// the children of i are 2i and 2i+1.
	heap      []heapItem
	direction int // +1 or -1
	err       error
}

type heapItem struct {
	entry  *Entry
	source int
}

// Reset forgets the sources and keeps the memory.
func (m *Merger) Reset() {
	clear(m.Sources)
	clear(m.heap[:cap(m.heap)])
	*m = Merger{Sources: m.Sources[:0], heap: m.heap[:0]}
}

// SeekGE implements Iterator.
func (m *Merger) SeekGE(key []byte) *Entry {
	return m.start(+1, func(source Iterator) *Entry { return source.SeekGE(key) })
}

// SeekLT implements Iterator.
func (m *Merger) SeekLT(key []byte) *Entry {
	return m.start(-1, func(source Iterator) *Entry { return source.SeekLT(key) })
}

// Last implements Iterator.
func (m *Merger) Last() *Entry { return m.start(-1, Iterator.Last) }

// Next implements Iterator.
func (m *Merger) Next() *Entry {
	e := m.Sources[m.heap[0].source].Next()
	if e != nil && len(m.heap) == 1 {
		return e
	}
	return m.replaceFirst(e)
}

// Prev implements Iterator.
func (m *Merger) Prev() *Entry {
	e := m.Sources[m.heap[0].source].Prev()
	if e != nil && len(m.heap) == 1 {
		return e
	}
	return m.replaceFirst(e)
}

// Skip lets move take the source of the current entry further in the same direction,
// in place of Next or Prev.
func (m *Merger) Skip(move func(source Iterator) *Entry) *Entry {
	return m.replaceFirst(move(m.Sources[m.heap[0].source]))
}

// IsInOldest reports whether the current entry is from the last of the Sources.
func (m *Merger) IsInOldest() bool { return m.heap[0].source == len(m.Sources)-1 }

// Err implements Iterator.
func (m *Merger) Err() error { return m.err }

func (m *Merger) start(direction int, move func(Iterator) *Entry) *Entry {
	m.heap = m.heap[:0]
	m.direction = direction
	for i, source := range m.Sources {
		if e := move(source); e != nil {
			m.heap = append(m.heap, heapItem{e, i})
		} else if err := source.Err(); err != nil {
			m.err = err
			return nil
		}
	}
	if len(m.heap) == 0 {
		return nil
	}
	for i := (len(m.heap) - 1) / 2; i >= 0; i-- {
		m.siftDown(i)
	}
	return m.heap[0].entry
}

// replaceFirst takes the entry that the first source has just moved to.
func (m *Merger) replaceFirst(e *Entry) *Entry {
	if e != nil {
		m.heap[0].entry = e
	} else {
		last := len(m.heap) - 1
		m.err = m.Sources[m.heap[0].source].Err()
		if m.err != nil || last == 0 {
			return nil
		}
		m.heap[0] = m.heap[last]
		m.heap = m.heap[:last]
	}
	if len(m.heap) > 1 {
		m.siftDown(0)
	}
	return m.heap[0].entry
}

func (m *Merger) before(a, b *heapItem) bool {
	order := bytes.Compare(a.entry.Key, b.entry.Key)
	if order == 0 {
		order = a.source - b.source
	}
	return order*m.direction < 0
}

func (m *Merger) siftDown(i int) {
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
