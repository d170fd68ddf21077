package memtable

import (
	"bytes"
	"math/bits"
	"slices"
	"sort"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/cpu"
	"github.com/siftkv/siftkv/internal/keyindex"
)

// runRatio keeps each sorted run this many times longer than the next, so that
// there are few runs and yet an entry is merged only a few times.
const runRatio = 16

// sortedRuns sorts what was added since the last call, and returns every entry
// in sorted runs, oldest run first.
func (m *Memtable) sortedRuns() (arena, [][]ref) {
	m.sortMu.Lock()
	defer m.sortMu.Unlock()
	size := m.Size()
	a := *m.arena.Load()
	if size > m.sortedSize {
		run, kept := a.sortRange(m.sortedSize, size), m.sorted
		for len(kept) > 0 && len(kept[len(kept)-1]) < runRatio*len(run) {
			run = a.merge(kept[len(kept)-1], run)
			kept = kept[:len(kept)-1]
		}
		m.sorted = append(slices.Clip(kept), run)
		m.sortedSize = size
	}
	return a, m.sorted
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

// merge joins two runs. It searches the older one by doubling steps, because
// that is usually much the longer.
func (a arena) merge(older, newer []ref) []ref {
	merged := make([]ref, 0, len(older)+len(newer))
	for _, r := range newer {
		key, reach := a.key(r), 1
		for reach < len(older) && bytes.Compare(a.key(older[reach]), key) < 0 {
			reach *= 2
		}
		before := a.search(older[:min(reach, len(older))], key)
		merged = append(append(merged, older[:before]...), r)
		older = older[before:]
	}
	return append(merged, older...)
}

// search returns how many entries of the run have a key below key.
func (a arena) search(run []ref, key []byte) int {
	return sort.Search(len(run), func(i int) bool { return bytes.Compare(a.key(run[i]), key) >= 0 })
}

// item lets a sort compare numbers and leave the arena alone.
type item struct {
	head uint64
	ref  ref
}

func (a arena) sortRange(fromSize, toSize int64) []ref {
	var e entry.Entry
	var run []ref
	for r := ref(fromSize + 1); r <= ref(toSize); r = a.read(r, &e) {
		run = append(run, r)
	}
	items := make([]item, 2*len(run))
	items, scratch := items[:len(run)], items[len(run):]
	for i, r := range run {
		items[len(run)-1-i].ref = r // newest first, which the stable sort keeps
	}
	a.sortItems(items, scratch, 0)
	for i := range run {
		run[i] = items[i].ref
	}
	return run
}

// sortItems sorts entries whose keys agree in their first depth bytes. It sorts
// by the next bytes in which they differ, and then does the same to each tie.
func (a arena) sortItems(items, scratch []item, depth int) {
	if depth > 0 && len(items) <= 4096 { // a tie's keys are far apart in memory
		for _, it := range items {
			cpu.Prefetch(a[it.ref-1:][EntryOverhead+depth-1:][:1])
		}
	}
	shared := a.key(items[0].ref)[depth:]
	for i := 1; i < len(items) && len(shared) > 0; i++ {
		if key := a.key(items[i].ref)[depth:]; !bytes.HasPrefix(key, shared) {
			shared = shared[:keyindex.SharedPrefix(shared, key)]
		}
	}
	depth += len(shared)
	for i := range items {
		items[i].head = keyindex.Head(a.key(items[i].ref)[depth:])
	}
	sortHeads(items, scratch)
	for len(items) > 0 {
		tied := 1
		for tied < len(items) && items[tied].head == items[0].head {
			tied++
		}
		if tied > 1 && keyindex.IsLong(items[0].head) {
			a.sortItems(items[:tied], scratch, depth+keyindex.HeadBytes)
		}
		items = items[tied:]
	}
}

// sortHeads is a stable radix sort, by the highest eight bits that differ first.
func sortHeads(items, scratch []item) {
	if len(items) <= 32 {
		for i, it := range items {
			for ; i > 0 && items[i-1].head > it.head; i-- {
				items[i] = items[i-1]
			}
			items[i] = it
		}
		return
	}
	var differing uint64
	for _, it := range items {
		differing |= it.head ^ items[0].head
	}
	if differing == 0 {
		return
	}
	shift := max(0, bits.Len64(differing)-8)
	var next [256]int32
	for _, it := range items {
		next[uint8(it.head>>shift)]++
	}
	start := int32(0)
	for b, count := range next {
		next[b] = start
		start += count
	}
	for _, it := range items {
		b := uint8(it.head >> shift)
		scratch[next[b]] = it
		next[b]++
	}
	copy(items, scratch)
	start = 0
	for _, end := range next {
		if end-start > 1 {
			sortHeads(items[start:end], scratch)
		}
		start = end
	}
}
