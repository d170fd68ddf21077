package memtable

import (
	"bytes"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
)

const (
	// The writer sorts the newest entries, a piece, about this often in a memtable's life.
	writerPieces = 160
	minPiece     = 1024 // entries
	// It also sorts each batch of this many entries, which readers then never have to.
	minSortedBatch = 512
	// It merges this many pieces into one longer run.
	piecesPerGroup = 14
	// Readers merge until each run is this many times as long as the next.
	runRatio = 12
	// Searching one run takes about as long as merging this many entries.
	entriesPerSearch = 16
)

// sortedRuns is the memtable's order, kept as the tree's is: as a few sorted runs, each
// of entries that arrived one after another. An iterator merges them.
//
// If scans are expected, the writer keeps the unsorted rest short, so that no reader has much to sort.
// Readers merge runs once searching so many has cost them as much as that will. So
// an occasional scan stays quick, and frequent scans soon find only a few runs.
type sortedRuns struct {
	mu      sync.Mutex
	list    runList
	changes int // to the list
	credit  int // entries that readers may merge

	scanned, expectsScans atomic.Bool

	// These belong to the writer: where its latest piece ended.
	pieceCount, pieceBytes int64
}

// runList is immutable, and has the oldest run first.
type runList struct {
	runs  []run
	count int // of the entries in them
}

// withRest returns the list with a run for the entries that it lacks.
func (l runList) withRest(a arena, inOrder []ref) runList {
	if l.count >= len(inOrder) {
		return l
	}
	var p *pattern
	if len(l.runs) > 0 {
		p = l.runs[len(l.runs)-1].pattern
	} else {
		p = patternOf(a.key(inOrder[0]))
	}
	return runList{append(slices.Clip(l.runs), a.sortArrivals(inOrder[l.count:], p)), len(inOrder)}
}

// withMerged returns the list with the runs from first up to end as one.
func (l runList) withMerged(a arena, first, end int) runList {
	return runList{slices.Concat(l.runs[:first], []run{a.merge(l.runs[first:end]...)}, l.runs[end:]), l.count}
}

// ExpectScans makes the writer sort as it goes, which a first scan also does. Without scans it is
// cheaper to sort once, for the flush.
func (m *Memtable) ExpectScans() { m.sorted.expectsScans.Store(true) }

// WasScanned reports whether a reader has needed more than a few of the entries in order.
func (m *Memtable) WasScanned() bool { return m.sorted.scanned.Load() }

// sortAhead is the writer's part. It neither waits for a reader nor makes one wait: it
// works outside the lock, and drops the result if a reader has changed the list meanwhile.
func (m *Memtable) sortAhead() {
	s := &m.sorted
	if !s.expectsScans.Load() && !s.scanned.Load() {
		return
	}
	piece := int(m.added - s.pieceCount)
	isFull := piece >= minPiece && m.recordBytes-s.pieceBytes >= max(m.capacity, m.recordBytes)/writerPieces
	if !isFull && m.added-m.count.Load() < minSortedBatch || !s.mu.TryLock() {
		return
	}
	s.credit = 0 // readers that are too few to use it by now cannot keep up with this writer
	list, changes := s.list, s.changes
	s.mu.Unlock()
	s.pieceCount, s.pieceBytes = m.added, m.recordBytes

	a := *m.arena.Load()
	list = list.withRest(a, (*m.inOrder.Load())[:m.added])
	first, entries := len(list.runs), 0
	for first > 0 && len(list.runs[first-1].items) < piecesPerGroup/2*piece {
		first--
		entries += len(list.runs[first].items)
	}
	if len(list.runs)-first >= piecesPerGroup && entries >= piecesPerGroup/2*piece {
		list = list.withMerged(a, first, len(list.runs))
	}
	if s.mu.TryLock() {
		if s.changes == changes {
			s.list = list
		}
		s.mu.Unlock()
	}
}

// sortedRuns returns every entry added so far, oldest run first.
func (m *Memtable) sortedRuns() (arena, []run) {
	s := &m.sorted
	s.mu.Lock()
	defer s.mu.Unlock()
	a, inOrder := m.entries()
	if s.list.count < len(inOrder) {
		s.list = s.list.withRest(a, inOrder)
		s.changes++
	}
	if len(inOrder) >= minPiece && !s.scanned.Load() {
		s.scanned.Store(true)
	}
	s.credit = min(s.credit+entriesPerSearch*len(s.list.runs), 2*len(inOrder))
	for {
		i, cost := s.list.cheapestMerge()
		if i < 0 || cost > s.credit {
			return a, s.list.runs
		}
		s.credit -= cost
		s.list = s.list.withMerged(a, i, i+2)
		s.changes++
	}
}

// cheapestMerge returns the first of two runs that are too close in length, or -1.
func (l runList) cheapestMerge() (best, cost int) {
	best = -1
	for i := range len(l.runs) - 1 {
		older, newer := len(l.runs[i].items), len(l.runs[i+1].items)
		if this := newer + older/4; older < runRatio*newer && (best < 0 || this < cost) {
			best, cost = i, this
		}
	}
	return best, cost
}

// SortAll joins all the runs into one, which makes a full scan quicker. No entry may be
// added during or after it. Readers go on meanwhile.
func (m *Memtable) SortAll() {
	if a, runs := m.sortedRuns(); len(runs) > 1 {
		all := a.merge(runs...)
		m.sorted.mu.Lock()
		defer m.sorted.mu.Unlock()
		m.sorted.list.runs = []run{all}
	}
}

// getSorted is Get by binary search, for a key that is there.
func (m *Memtable) getSorted(key []byte, at *entry.ReadPoint, e *entry.Entry) entry.Visibility {
	a, runs := m.sortedRuns()
	for _, run := range slices.Backward(runs) {
		i := sort.Search(len(run.items), func(i int) bool {
			a.read(run.items[i].ref, e)
			order := bytes.Compare(e.Key, key)
			return order > 0 || order == 0 && at.Judge(e) != entry.TooNew
		})
		if i < len(run.items) && bytes.Equal(a.key(run.items[i].ref), key) {
			a.read(run.items[i].ref, e)
			return at.Judge(e)
		}
	}
	return entry.TooNew
}
