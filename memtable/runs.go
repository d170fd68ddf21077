package memtable

import (
	"bytes"
	"slices"
	"sort"
	"sync"

	"github.com/siftkv/siftkv/entry"
)

const (
	// The writer sorts a full memtable in about this many runs, of at least this many entries.
	writerRuns, minWriterRun = 48, 1024
	// Readers merge until each run is this many times as long as the next.
	runRatio = 16
	// Searching one run takes about as long as merging this many entries.
	entriesPerSearch = 32
)

// sortedRuns holds the entries in sorted runs, each of a stretch of arrivals.
//
// The writer keeps the unsorted rest short, so that no reader has much to sort.
// Readers merge runs once searching so many has cost them as much as that will. So
// an occasional scan stays quick, and frequent scans soon find only a few runs.
type sortedRuns struct {
	mu      sync.Mutex
	runs    [][]ref // oldest first; the list and each run are immutable
	count   int     // of the entries in them
	credit  int     // entries that readers may merge
	scratch []item

	// These belong to the writer: where its latest run ended.
	writerCount, writerBytes int64
}

// sortAhead is the writer's part. It never waits for a reader.
func (m *Memtable) sortAhead(count int64) {
	s := &m.sorted
	if count-s.writerCount < minWriterRun || m.recordBytes-s.writerBytes < max(m.capacity, m.recordBytes)/writerRuns || !s.mu.TryLock() {
		return
	}
	defer s.mu.Unlock()
	s.writerCount, s.writerBytes = count, m.recordBytes
	if int(count)-s.count >= minWriterRun/4 {
		s.credit = 0 // merging would not keep up with this writer
	}
	s.sortRest(m.entries())
}

func (s *sortedRuns) sortRest(a arena, inOrder []ref) {
	if rest := inOrder[s.count:]; len(rest) > 0 {
		s.scratch = slices.Grow(s.scratch[:0], 2*len(rest))
		s.runs = append(slices.Clip(s.runs), a.sort(rest, s.scratch[:2*len(rest)]))
		s.count = len(inOrder)
	}
}

// sortedRuns returns every entry added so far, oldest run first.
func (m *Memtable) sortedRuns() (arena, [][]ref) {
	s := &m.sorted
	s.mu.Lock()
	defer s.mu.Unlock()
	a, inOrder := m.entries()
	s.sortRest(a, inOrder)
	s.credit = min(s.credit+entriesPerSearch*len(s.runs), 2*s.count)
	for {
		i, cost := s.cheapestMerge()
		if i < 0 || cost > s.credit {
			return a, s.runs
		}
		s.credit -= cost
		s.runs = slices.Concat(s.runs[:i], [][]ref{a.merge(s.runs[i], s.runs[i+1])}, s.runs[i+2:])
	}
}

// cheapestMerge returns the first of two runs that are too close in length, or -1.
func (s *sortedRuns) cheapestMerge() (best, cost int) {
	best = -1
	for i := range len(s.runs) - 1 {
		older, newer := len(s.runs[i]), len(s.runs[i+1])
		if this := newer + older/4; older < runRatio*newer && (best < 0 || this < cost) {
			best, cost = i, this
		}
	}
	return best, cost
}

// merge joins two runs. It searches the older one by doubling steps, because
// that is usually much the longer.
func (a arena) merge(older, newer []ref) []ref {
	merged := make([]ref, 0, len(older)+len(newer))
	for _, r := range newer {
		key, passed, reach := a.key(r), 0, 0
		for reach < len(older) && bytes.Compare(a.key(older[reach]), key) < 0 {
			passed, reach = reach+1, 2*reach+1
		}
		before := passed + a.search(older[passed:min(reach, len(older))], key)
		merged = append(append(merged, older[:before]...), r)
		older = older[before:]
	}
	return append(merged, older...)
}

// search returns how many entries of the run have a key below key.
func (a arena) search(run []ref, key []byte) int {
	return sort.Search(len(run), func(i int) bool { return bytes.Compare(a.key(run[i]), key) >= 0 })
}

// getSorted is Get by binary search, for a key that is there.
func (m *Memtable) getSorted(key []byte, at entry.ReadPoint) ([]byte, entry.Visibility) {
	var e entry.Entry
	a, runs := m.sortedRuns()
	for _, run := range slices.Backward(runs) {
		i := sort.Search(len(run), func(i int) bool {
			a.read(run[i], &e)
			order := bytes.Compare(e.Key, key)
			return order > 0 || order == 0 && at.Judge(&e) != entry.TooNew
		})
		if i < len(run) && bytes.Equal(a.key(run[i]), key) {
			a.read(run[i], &e)
			return e.Value, at.Judge(&e)
		}
	}
	return nil, entry.TooNew
}
