package memtable

import (
	"slices"

	"github.com/siftkv/siftkv/entry"
)

// AppendIterators appends iterators that between them cover every entry added
// so far. Those with newer entries come first, as entry.Merger wants them.
func (m *Memtable) AppendIterators(dst []entry.Iterator) []entry.Iterator {
	if m.count.Load() == 0 {
		return dst
	}
	a, runs := m.sortedRuns()
	iterators := make([]iterator, len(runs))
	for i, run := range slices.Backward(runs) {
		iterators[i] = iterator{arena: a, run: run}
		dst = append(dst, &iterators[i])
	}
	return dst
}

// Estimate returns about how many keys in a range are live, and the bytes of
// those keys and their values. It looks at a sample.
func (m *Memtable) Estimate(within entry.Range, at entry.ReadPoint) (keys, bytes float64) {
	const samplesPerRun = 256
	var e entry.Entry
	a, runs := m.sortedRuns()
	for _, run := range runs {
		first, last := a.search(run, within.Start), len(run.items)
		if within.End != nil {
			last = a.search(run, within.End)
		}
		samples := min(last-first, samplesPerRun)
		for i := range samples {
			weight := float64(last-first) / float64(samples)
			r := run.items[first+int(weight*float64(i))].ref
			a.read(r, &e)
			if _, newest := m.find(e.Key, m.hash(e.Key)); r == newest && at.Judge(&e) == entry.Live {
				keys += weight
				bytes += weight * float64(e.Size())
			}
		}
	}
	return keys, bytes
}

type iterator struct {
	arena arena
	run   run
	at    int
	entry entry.Entry
}

func (it *iterator) moveTo(i int) *entry.Entry {
	it.at = i
	if i < 0 || i >= len(it.run.items) {
		return nil
	}
	it.arena.read(it.run.items[i].ref, &it.entry)
	return &it.entry
}

// step fetches ahead, because entries next in order are far apart in memory.
func (it *iterator) step(direction int) *entry.Entry {
	const groupSize = 8
	if items := it.run.items; it.at%groupSize == 0 {
		first := min(max(it.at+groupSize*direction, 0), len(items))
		for _, item := range items[first:min(first+groupSize, len(items))] {
			it.arena.prefetch(item.ref)
		}
	}
	return it.moveTo(it.at + direction)
}

func (it *iterator) SeekGE(key []byte) *entry.Entry { return it.moveTo(it.arena.search(it.run, key)) }
func (it *iterator) SeekLT(key []byte) *entry.Entry {
	return it.moveTo(it.arena.search(it.run, key) - 1)
}
func (it *iterator) Last() *entry.Entry { return it.moveTo(len(it.run.items) - 1) }
func (it *iterator) Next() *entry.Entry { return it.step(+1) }
func (it *iterator) Prev() *entry.Entry { return it.step(-1) }
func (it *iterator) Err() error         { return nil }
