package kv

import (
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/commit"
)

// scanReads follows an iterator of a transaction, and records the keys that it moves over.
type scanReads struct {
	set     *commit.ReadSet // nil once closed
	covered entry.Range     // since the latest seek
	any     bool
}

// seek starts a new range at key, which the move then extends.
func (s *scanReads) seek(key []byte) {
	if s != nil {
		s.flush()
		s.covered = entry.Range{Start: append([]byte{}, key...), End: append([]byte{}, key...)}
	}
}

// seekLast starts a new range at the end of all keys.
func (s *scanReads) seekLast() {
	if s != nil {
		s.flush()
	}
}

func (s *scanReads) movedForward(c *cursor, found bool) {
	if !found {
		s.covered.End = slices.Clone(c.bounds.End)
	} else if !s.covered.EndsAbove(c.current.Key) {
		s.covered.End = append(append(s.covered.End[:0], c.current.Key...), 0)
	}
	s.moved(c, found)
}

func (s *scanReads) movedBackward(c *cursor, found bool) {
	if !found {
		s.covered.Start = slices.Clone(c.bounds.Start)
	} else if !s.any || string(c.current.Key) < string(s.covered.Start) {
		s.covered.Start = append(s.covered.Start[:0], c.current.Key...)
	}
	s.moved(c, found)
}

func (s *scanReads) moved(c *cursor, found bool) {
	s.any = true
	if found && s.set != nil {
		s.set.AddExpiry(c.current.Expires)
	}
}

func (s *scanReads) flush() {
	if s.any && s.set != nil {
		s.set.AddRange(s.covered)
	}
	s.covered, s.any = entry.Range{}, false
}

func (s *scanReads) close() {
	if s != nil {
		s.flush()
		s.set = nil
	}
}
