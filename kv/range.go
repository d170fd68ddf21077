package kv

import (
	"bytes"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/keyindex"
)

// Range is the keys from Start up to but not including End. Nil is unbounded,
// so the zero Range is everything. An empty End that is not nil is an empty range.
type Range struct{ Start, End []byte }

// Prefix returns the range of the keys that start with p.
func Prefix(p []byte) Range {
	r := Range{Start: bytes.Clone(p)}
	for i := len(p) - 1; i >= 0 && r.End == nil; i-- {
		if p[i] < 0xff {
			r.End = append(bytes.Clone(p[:i]), p[i]+1)
		}
	}
	return r
}

func (r Range) keys() entry.Range { return entry.Range(r) }

// tombstone returns the entry that deletes a range which is not empty.
func (r Range) tombstone() *entry.Entry { return entry.RangeTombstone{Range: r.keys()}.Entry() }

// sharedStart returns the bytes that every key in the range starts with. It
// undoes Prefix.
func (r Range) sharedStart() []byte {
	n := 0
	if r.End != nil {
		n = keyindex.SharedPrefix(r.Start, r.End)
		if n == len(r.Start) || len(r.End) != n+1 || r.End[n] != r.Start[n]+1 {
			return r.Start[:n]
		}
		n++
	}
	for n < len(r.Start) && r.Start[n] == 0xff {
		n++
	}
	return r.Start[:n]
}
