package memtable

import (
	"bytes"
	"math/bits"
	"slices"
	"sort"
	"sync"

	"github.com/siftkv/siftkv/internal/keyindex"
)

// item lets sorting and searching compare numbers, and mostly leave the arena alone.
type item struct {
	head uint64 // of the key, by the run's pattern
	ref  ref
}

// run is entries sorted by key and then newest first. It is immutable.
type run struct {
	pattern *pattern // that all its keys fit
	items   []item
}

// search returns how many entries of the run have a key below key.
func (a arena) search(r run, key []byte) int {
	head, _ := r.pattern.head(key)
	return sort.Search(len(r.items), func(i int) bool {
		it := &r.items[i]
		return it.head > head || it.head == head && (!keyindex.IsLong(head) || bytes.Compare(a.key(it.ref), key) >= 0)
	})
}

// sortArrivals makes a run of entries that are given oldest first. It widens
// the pattern as far as they need.
func (a arena) sortArrivals(refs []ref, p *pattern) run {
	items, outdated := make([]item, len(refs)), 0
	for i, r := range refs {
		head, misfit := p.head(a.key(r))
		for misfit >= 0 {
			p, outdated = p.withColumn(misfit), i
			head, misfit = p.head(a.key(r))
		}
		items[len(items)-1-i] = item{head, r} // the sort is stable
	}
	a.setHeads(items[len(items)-outdated:], p)
	return a.sortedRun(p, items)
}

// merge joins runs that are given oldest first. The newest has the widest pattern.
func (a arena) merge(runs ...run) run {
	p, count := runs[len(runs)-1].pattern, 0
	for _, r := range runs {
		count += len(r.items)
	}
	items := make([]item, 0, count)
	if len(runs) == 2 && runs[0].pattern == p {
		return run{p, a.mergeTwo(items, runs[0].items, runs[1].items)}
	}
	for _, r := range slices.Backward(runs) {
		items = append(items, r.items...)
		if r.pattern != p {
			a.setHeads(items[len(items)-len(r.items):], p)
		}
	}
	return a.sortedRun(p, items)
}

var scratchPool = sync.Pool{New: func() any { return new([]item) }}

func (a arena) sortedRun(p *pattern, items []item) run {
	if len(items) > 1 {
		scratch := scratchPool.Get().(*[]item)
		defer scratchPool.Put(scratch)
		*scratch = slices.Grow((*scratch)[:0], len(items))
		a.sortItems(items, (*scratch)[:len(items)], p.end())
	}
	return run{p, items}
}

// mergeTwo searches the older items by doubling steps, as they are usually many more.
func (a arena) mergeTwo(merged, older, newer []item) []item {
	for _, it := range newer {
		isAfter := func(i int) bool {
			other := &older[i]
			return other.head > it.head || other.head == it.head && (!keyindex.IsLong(it.head) || bytes.Compare(a.key(other.ref), a.key(it.ref)) >= 0)
		}
		passed, reach := 0, 0
		for reach < len(older) && !isAfter(reach) {
			passed, reach = reach+1, 2*reach+1
		}
		before := passed + sort.Search(min(reach, len(older))-passed, func(i int) bool { return isAfter(passed + i) })
		merged = append(append(merged, older[:before]...), it)
		older = older[before:]
	}
	return append(merged, older...)
}

func (a arena) setHeads(items []item, p *pattern) {
	const ahead = 8
	for i := range items {
		if i+ahead < len(items) {
			a.prefetchKey(items[i+ahead].ref, p.end())
		}
		items[i].head, _ = p.head(a.key(items[i].ref))
	}
}

// sortItems sorts entries by their heads, which stand for the first depth bytes of their
// keys, and then each tie by the heads that follow.
func (a arena) sortItems(items, scratch []item, depth int) {
	sortHeads(items, scratch)
	for len(items) > 0 {
		head, tied := items[0].head, 1
		for tied < len(items) && items[tied].head == head {
			tied++
		}
		if tied > 1 && keyindex.IsLong(head) {
			a.sortTie(items[:tied], scratch, depth)
			for i := range tied {
				items[i].head = head
			}
		}
		items = items[tied:]
	}
}

// sortTie first skips whatever else the keys share, which may be thousands of bytes.
func (a arena) sortTie(items, scratch []item, depth int) {
	for _, it := range items[:min(len(items), 4096)] {
		a.prefetchKey(it.ref, depth)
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
	a.sortItems(items, scratch, depth+keyindex.HeadBytes)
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
