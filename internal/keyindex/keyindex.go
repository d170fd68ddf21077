// Package keyindex searches a fixed, sorted list of keys by comparing integers.
// It finds the block for a key in a table, and the table in a level.
//
// It is a static tree with 16 keys a node. Every key that reaches a node lies
// between the node's two bounds, and so starts with the prefix that they share.
// The node skips that prefix and keeps the next seven bytes of each key in a
// flat array. Only a tie between those looks at the rest.
package keyindex

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"github.com/siftkv/siftkv/internal/cpu"
)

const (
	fanout = 16
	// Fetching more of a node's long keys than this would cost more than it saves.
	maxPrefetchBytes = 512
)

// Index is immutable.
type Index struct {
	first, last         []byte
	shared              int    // the length of the prefix that they share
	firstHead, lastHead uint64 // of what follows that
	count               int
	layers              []layer // root first
}

// layer is the nodes at one depth of the tree. Key i belongs to node i/fanout.
type layer struct {
	heads [][fanout]uint64
	nodes []node   // and one more, for the end of the last
	ends  []uint32 // the tail of key i, past its head, is tails[ends[i]:ends[i+1]]
	tails []byte
}

// node is kept apart from its heads, and small, so that it stays in the
// processor's cache and can say what else to fetch.
type node struct{ skip, tailsStart uint32 }

// New copies at least one key, in ascending order. Duplicates are allowed.
func New(keys [][]byte) Index {
	x := Index{first: bytes.Clone(keys[0]), last: bytes.Clone(keys[len(keys)-1]), count: len(keys)}
	x.shared = SharedPrefix(x.first, x.last)
	x.firstHead, x.lastHead = Head(x.first[x.shared:]), Head(x.last[x.shared:])
	for len(keys) > 1 {
		var t layer
		t, keys = newLayer(x.first, keys)
		x.layers = append(x.layers, t)
	}
	slices.Reverse(x.layers)
	return x
}

// newLayer also returns each node's last key, for the layer above.
func newLayer(lowerBound []byte, keys [][]byte) (t layer, lasts [][]byte) {
	nodes := (len(keys) + fanout - 1) / fanout
	t = layer{heads: make([][fanout]uint64, nodes), nodes: make([]node, nodes+1), ends: make([]uint32, 1, len(keys)+1)}
	for keys := range slices.Chunk(keys, fanout) {
		n, last := len(lasts), keys[len(keys)-1]
		skip := SharedPrefix(lowerBound, last)
		for i, key := range keys {
			t.heads[n][i] = Head(key[skip:])
			t.tails = append(t.tails, key[min(skip+HeadBytes, len(key)):]...)
			t.ends = append(t.ends, uint32(len(t.tails)))
		}
		t.nodes[n].skip = uint32(skip)
		t.nodes[n+1].tailsStart = uint32(len(t.tails))
		for i := len(keys); i < fanout; i++ {
			t.heads[n][i] = math.MaxUint64
		}
		lowerBound = last
		lasts = append(lasts, last)
	}
	t.tails = bytes.Clone(t.tails)
	return t, lasts
}

// below is 1 if a < b and otherwise 0, without a branch to mispredict.
func below(a, b uint64) uint64 {
	_, borrow := bits.Sub64(a, b, 0)
	return borrow
}

// Search returns the position of the first key that is not below key, or the
// number of keys if there is none.
func (x *Index) Search(key []byte) int { return x.Pick(key, x.Narrow(key)) }

// Range is the positions from First to Last, of which one is a search's answer.
type Range struct{ First, Last int }

// Narrow searches all layers but the lowest, which is the one that is likely to
// wait for main memory. Pick searches that one.
func (x *Index) Narrow(key []byte) Range {
	if !x.isClearlyInside(key) {
		if bytes.Compare(key, x.last) > 0 {
			return Range{x.count, x.count}
		}
		if x.count == 1 || bytes.Compare(key, x.first) <= 0 {
			return Range{}
		}
	}
	at := 0
	for i := range len(x.layers) - 1 {
		at = x.layers[i].search(at, key)
	}
	return Range{at * fanout, min(at*fanout+fanout, x.count) - 1}
}

// isClearlyInside reports whether its head shows key to lie between the first key and the last.
func (x *Index) isClearlyInside(key []byte) bool {
	if x.count == 1 || x.shared > 0 && !bytes.HasPrefix(key, x.first[:x.shared]) {
		return false
	}
	head := Head(key[x.shared:])
	return x.firstHead < head && head < x.lastHead
}

// Prefetch starts fetching what Pick will read in a range of several positions.
func (x *Index) Prefetch(r Range) {
	t, n := &x.layers[len(x.layers)-1], r.First/fanout
	cpu.Prefetch(t.heads[n][:])
	if tails := t.tails[t.nodes[n].tailsStart:t.nodes[n+1].tailsStart]; len(tails) > 0 {
		cpu.Prefetch(t.ends[r.First : r.Last+2])
		cpu.Prefetch(tails[:min(len(tails), maxPrefetchBytes)])
	}
}

// Pick finishes the search that Narrow began.
func (x *Index) Pick(key []byte, r Range) int {
	if r.First == r.Last {
		return r.First
	}
	return x.layers[len(x.layers)-1].search(r.First/fanout, key)
}

// search returns the position of the first key in node n that is not below key.
func (t *layer) search(n int, key []byte) int {
	heads, tail := &t.heads[n], key[t.nodes[n].skip:]
	head := Head(tail)
	j := 4 * (below(heads[3], head) + below(heads[7], head) + below(heads[11], head))
	j += below(heads[j%fanout], head) + below(heads[(j+1)%fanout], head) + below(heads[(j+2)%fanout], head)
	at := n*fanout + int(j)
	for heads[uint(at)%fanout] == head && IsLong(head) &&
		bytes.Compare(t.tails[t.ends[at]:t.ends[at+1]], tail[HeadBytes:]) < 0 {
		at++
	}
	return at
}

// Bytes returns the memory that the index holds.
func (x *Index) Bytes() int64 {
	size := cap(x.first) + cap(x.last)
	for _, t := range x.layers {
		size += 8*fanout*len(t.heads) + 8*len(t.nodes) + 4*len(t.ends) + cap(t.tails)
	}
	return int64(size)
}
