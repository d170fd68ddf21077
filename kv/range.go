package kv

import (
	"bytes"

	"github.com/siftkv/siftkv/internal/keyindex"
	"github.com/siftkv/siftkv/kv/internal/version"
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

func (r Range) isEmpty() bool { return r.End != nil && bytes.Compare(r.Start, r.End) >= 0 }

// isAbove reports whether the range's end is above key.
func (r Range) isAbove(key []byte) bool { return r.End == nil || string(key) < string(r.End) }

func (r Range) contains(key []byte) bool { return string(key) >= string(r.Start) && r.isAbove(key) }

func (r Range) span() version.Span {
	return version.Span{Low: r.Start, High: r.End, Endless: r.End == nil}
}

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
