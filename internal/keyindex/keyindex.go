// Package keyindex searches a fixed, sorted list of keys by comparing integers.
// It finds the block for a key in a table, and the table in a level.
//
// It is a static tree with 16 keys a node. Every key that reaches a node lies
// between the node's two fences, and so starts with the prefix that they share.
// The node skips that prefix and keeps the next seven bytes of each key in a
// flat array. Only a tie between those looks at the rest.
package keyindex

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"github.com/siftkv/siftkv/internal/cpu"
	"github.com/siftkv/siftkv/internal/entry"
)

const fanout = 16

// Index is immutable.
type Index struct {
	first, last []byte
	count       int
	tiers       []tier // root first
}

// tier is one layer of nodes. Key i belongs to node i/fanout.
type tier struct {
	heads [][fanout]uint64
	skips []uint32
	ends  []uint32 // the rest of key i is rests[ends[i]:ends[i+1]]
	rests []byte
}

// New copies at least one key, in ascending order. Duplicates are allowed.
func New(keys [][]byte) Index {
	x := Index{first: bytes.Clone(keys[0]), last: bytes.Clone(keys[len(keys)-1]), count: len(keys)}
	for len(keys) > 1 {
		var t tier
		t, keys = newTier(x.first, keys)
		x.tiers = append(x.tiers, t)
	}
	slices.Reverse(x.tiers)
	return x
}

// newTier also returns each node's last key, for the tier above.
func newTier(fence []byte, keys [][]byte) (t tier, lasts [][]byte) {
	nodes := (len(keys) + fanout - 1) / fanout
	t = tier{heads: make([][fanout]uint64, nodes), skips: make([]uint32, nodes), ends: make([]uint32, 1, len(keys)+1)}
	for node := range slices.Chunk(keys, fanout) {
		n, last := len(lasts), node[len(node)-1]
		skip := entry.SharedPrefix(fence, last)
		t.skips[n] = uint32(skip)
		for i, key := range node {
			t.heads[n][i] = entry.Head(key[skip:])
			t.rests = append(t.rests, key[min(skip+entry.HeadBytes, len(key)):]...)
			t.ends = append(t.ends, uint32(len(t.rests)))
		}
		for i := len(node); i < fanout; i++ {
			t.heads[n][i] = math.MaxUint64
		}
		fence, lasts = last, append(lasts, last)
	}
	t.rests = bytes.Clone(t.rests)
	return t, lasts
}

// below is 1 if a < b and otherwise 0, without a branch to mispredict.
func below(a, b uint64) uint64 {
	_, borrow := bits.Sub64(a, b, 0)
	return borrow
}

// Search returns the position of the first key that is not below key, or the
// number of keys if there is none.
func (x *Index) Search(key []byte) int { return x.SearchAhead(key, nil) }

// SearchAhead is Search for a caller that keeps data by position. Before the
// last step, it tells near the few positions that can be the answer.
func (x *Index) SearchAhead(key []byte, near func(first, end int)) int {
	if bytes.Compare(key, x.last) > 0 {
		return x.count
	}
	if x.count == 1 || bytes.Compare(key, x.first) <= 0 {
		return 0
	}
	at := 0
	for i := range x.tiers {
		t := &x.tiers[i]
		if near != nil && i == len(x.tiers)-1 {
			cpu.Prefetch(t.heads[at][:])
			near(at*fanout, min(at*fanout+fanout, x.count))
		}
		heads, tail := &t.heads[at], key[t.skips[at]:]
		head := entry.Head(tail)
		j := 4 * (below(heads[3], head) + below(heads[7], head) + below(heads[11], head))
		j += below(heads[j%fanout], head) + below(heads[(j+1)%fanout], head) + below(heads[(j+2)%fanout], head)
		at = at*fanout + int(j)
		for heads[uint(at)%fanout] == head && entry.IsLong(head) &&
			bytes.Compare(t.rests[t.ends[at]:t.ends[at+1]], tail[entry.HeadBytes:]) < 0 {
			at++
		}
	}
	return at
}

// Bytes returns the memory that the index holds.
func (x *Index) Bytes() int64 {
	size := cap(x.first) + cap(x.last)
	for _, t := range x.tiers {
		size += 8*fanout*len(t.heads) + 4*len(t.skips) + 4*len(t.ends) + cap(t.rests)
	}
	return int64(size)
}
