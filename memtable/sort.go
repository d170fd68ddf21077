package memtable

import (
	"bytes"
	"math/bits"

	"github.com/siftkv/siftkv/internal/keyindex"
)

// item lets a sort compare numbers and leave the arena alone.
type item struct {
	head uint64
	ref  ref
}

// sort returns entries, given in order of arrival, by key and then newest first.
// The scratch space is twice as long as they are.
func (a arena) sort(inOrder []ref, scratch []item) []ref {
	items := scratch[:len(inOrder)]
	for i, r := range inOrder {
		items[len(items)-1-i].ref = r // newest first, which the stable sort keeps
	}
	a.sortItems(items, scratch[len(items):], 0)
	run := make([]ref, len(items))
	for i := range run {
		run[i] = items[i].ref
	}
	return run
}

// sortItems sorts entries whose keys agree in their first depth bytes. It sorts
// by the next bytes in which they differ, and then does the same to each tie.
func (a arena) sortItems(items, scratch []item, depth int) {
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
