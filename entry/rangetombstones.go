package entry

import (
	"bytes"
	"iter"
	"slices"

	"github.com/siftkv/siftkv/internal/keyindex"
)

// RangeTombstone deletes the entries in its range that are older than Seq.
type RangeTombstone struct {
	Range
	Seq uint64
}

// RangeTombstone reads an entry of kind DeleteRange.
func (e *Entry) RangeTombstone() RangeTombstone {
	if len(e.Value) == 0 {
		return RangeTombstone{Range{e.Key, nil}, e.Seq}
	}
	return RangeTombstone{Range{e.Key, e.Value}, e.Seq}
}

// Entry undoes Entry.RangeTombstone.
func (t RangeTombstone) Entry() *Entry {
	return &Entry{Kind: DeleteRange, Key: t.Start, Value: t.End, Seq: t.Seq}
}

// RangeTombstones is a set of range tombstones, of which it keeps the newest for each
// key. It is immutable, so a reader keeps the set that was in force when it began.
// Nil is the empty set.
//
// It is itself a small LSM tree: a few layers, oldest first, each far smaller than the one
// before. So adding a tombstone copies little, and finding one takes few searches.
type RangeTombstones struct{ layers []*layer }

const layerRatio = 32

// layer cuts the key space into fragments. Fragment i ends at ends[i], and the last has no end.
type layer struct {
	ends  [][]byte
	seqs  []uint64 // of each fragment's tombstone, or 0 if it has none
	index keyindex.Index
}

// NewRangeTombstones makes a set of tombstones that are sorted and do not overlap. It
// keeps their keys.
func NewRangeTombstones(sorted []RangeTombstone) *RangeTombstones {
	if len(sorted) == 0 {
		return nil
	}
	return &RangeTombstones{[]*layer{newLayer(sorted).indexed()}}
}

func newLayer(sorted []RangeTombstone) *layer {
	l := &layer{ends: make([][]byte, 0, 2*len(sorted)), seqs: make([]uint64, 1, 2*len(sorted)+1)}
	for _, t := range sorted {
		l.cut(t.Start, t.Seq)
		if t.End != nil {
			l.cut(t.End, 0)
		}
	}
	return l
}

// cut ends the last fragment at key, and starts one with that sequence number.
func (l *layer) cut(key []byte, seq uint64) {
	if n := len(l.ends); n > 0 && bytes.Equal(l.ends[n-1], key) {
		l.seqs[n] = seq
	} else if seq != l.seqs[n] {
		l.ends, l.seqs = append(l.ends, key), append(l.seqs, seq)
	}
}

func (l *layer) indexed() *layer {
	l.index = keyindex.New(l.ends)
	return l
}

// mergeLayers gives each key the newer of its two tombstones.
func mergeLayers(a, b *layer) *layer {
	size := len(a.ends) + len(b.ends)
	merged := &layer{ends: make([][]byte, 0, size), seqs: make([]uint64, 1, size+1)}
	for i, j := 0, 0; i < len(a.ends) || j < len(b.ends); {
		if j == len(b.ends) || i < len(a.ends) && bytes.Compare(a.ends[i], b.ends[j]) < 0 {
			merged.cut(a.ends[i], max(a.seqs[i+1], b.seqs[j]))
			i++
		} else {
			merged.cut(b.ends[j], max(a.seqs[i], b.seqs[j+1]))
			j++
		}
	}
	return merged
}

// With returns the set with a copy of one more tombstone, whose range is not empty.
func (r *RangeTombstones) With(t RangeTombstone) *RangeTombstones {
	t.Range = t.Clone()
	added := newLayer([]RangeTombstone{t})
	var layers []*layer
	if r != nil {
		layers = r.layers
	}
	for n := len(layers); n > 0 && len(layers[n-1].ends) < layerRatio*len(added.ends); n-- {
		layers, added = layers[:n-1], mergeLayers(layers[n-1], added)
	}
	return &RangeTombstones{append(slices.Clip(layers), added.indexed())}
}

// Union returns the tombstones of both sets.
func (r *RangeTombstones) Union(newer *RangeTombstones) *RangeTombstones {
	if r == nil {
		return newer
	}
	if newer == nil {
		return r
	}
	return &RangeTombstones{slices.Concat(r.layers, newer.layers)}
}

// Find returns the fragment around key: a range in which every key has the same newest
// tombstone. Its Seq is 0 if they have none.
func (r *RangeTombstones) Find(key []byte) (fragment RangeTombstone) {
	if r == nil {
		return fragment
	}
	for _, l := range r.layers {
		i := l.find(key)
		var own Range
		if i > 0 {
			own.Start = l.ends[i-1]
		}
		if i < len(l.ends) {
			own.End = l.ends[i]
		}
		fragment = RangeTombstone{fragment.Intersect(own), max(fragment.Seq, l.seqs[i])}
	}
	return fragment
}

// SeqOf is Find(key).Seq, and quicker.
func (r *RangeTombstones) SeqOf(key []byte) uint64 {
	if r == nil {
		return 0 // this much is inlined, so a store without any pays for no call
	}
	return r.seqOf(key)
}

func (r *RangeTombstones) seqOf(key []byte) (seq uint64) {
	for _, l := range r.layers {
		seq = max(seq, l.seqs[l.find(key)])
	}
	return seq
}

func (l *layer) find(key []byte) int {
	// A fragment holds its start and not its end, so look for the key's successor.
	var buf [96]byte
	return l.index.Search(append(append(buf[:0], key...), 0))
}

// From yields in order the fragments that have a tombstone, from the one around key on.
func (r *RangeTombstones) From(key []byte) iter.Seq[RangeTombstone] {
	return func(yield func(RangeTombstone) bool) {
		for fragment := r.Find(key); (fragment.Seq == 0 || yield(fragment)) && fragment.End != nil; {
			fragment = r.Find(fragment.End)
		}
	}
}
