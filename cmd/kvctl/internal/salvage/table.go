package salvage

import (
	"bytes"
	"errors"
	"io/fs"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/sstable"
)

func (s *salvager) copyTable(t manifest.Table, isListed bool) (err error) {
	c := tableCopy{salvager: s, name: s.path(t.Number, manifest.TableExt), bounds: allKeys, hasRanges: t.Ranges}
	if isListed {
		c.bounds = &KeyRange{First: t.Smallest, Last: t.Largest}
	}
	file, err := s.fs.Open(c.name)
	if errors.Is(err, fs.ErrNotExist) {
		s.report(c.name, c.bounds, "the file is missing")
		return nil
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	r, err := sstable.Open(file, c.name, nil)
	switch {
	case ignoreCorruption(err) != nil:
		return err
	case r != nil && isListed && r.Fingerprint != t.Fingerprint:
		s.report(c.name, c.bounds, "another table has taken its place, and was left out")
		return nil
	case r != nil:
		c.bounds = &KeyRange{First: r.Smallest, Last: r.Largest}
		c.rangeSeq = r.RangeSeq
	}
	problems := len(s.Problems)
	fingerprint, err := sstable.Walk(file, c.name, c.visit)
	if err != nil {
		return err
	}
	affected := c.affectedUpTo(c.bounds.Last)
	if c.metaFollows || c.started && !c.bounds.All && bytes.Equal(c.last, c.bounds.Last) {
		affected = nil
	}
	switch {
	case c.gap.Length > 0:
		s.reportBytes(c.name, affected, c.gap.Offset, c.gap.Length)
	case r == nil:
		s.report(c.name, affected, "the file is truncated")
	case len(s.Problems) == problems && fingerprint != r.Fingerprint:
		c.foreignBlock = true
	}
	if c.foreignBlock {
		s.report(c.name, c.bounds, "it holds a block of another table")
	}
	return s.out.flush()
}

// tableCopy is the state of copying one table.
type tableCopy struct {
	*salvager
	name      string
	bounds    *KeyRange
	rangeSeq  uint64 // see sstable.Properties
	hasRanges bool   // it is the table of range tombstones

	started      bool
	last         []byte              // the latest key, once started
	gap          sstable.BlockHandle // covers the corrupt bytes since that key
	foreignBlock bool                // a block passed its checksum but is not this table's
	metaFollows  bool                // the data blocks ended before the gap began
}

func (c *tableCopy) visit(part sstable.Part) error {
	switch part.Kind {
	case sstable.Damaged:
		if c.gap.Length == 0 {
			c.gap.Offset = part.Offset
		}
		c.gap.Length = part.Offset + part.Length - c.gap.Offset
	case sstable.Meta:
		c.metaFollows = c.metaFollows || c.started && c.gap.Length == 0
	}
	for i := range part.Entries {
		e := &part.Entries[i]
		order := bytes.Compare(e.Key, c.last)
		if order < 0 || !c.bounds.Contains(e.Key) || c.hasRanges != (e.Kind == entry.DeleteRange) {
			c.foreignBlock = true
			continue
		}
		if order == 0 && c.started {
			continue // a key's first version is its newest
		}
		if c.gap.Length > 0 {
			// This key is affected too: the gap may hold a newer version of it.
			c.reportBytes(c.name, c.affectedUpTo(e.Key), c.gap.Offset, c.gap.Length)
		}
		c.started = true
		c.last = append(c.last[:0], e.Key...)
		c.gap = sstable.BlockHandle{}
		c.metaFollows = false
		if c.hasRanges {
			c.out.at.Ranges = c.out.at.Ranges.With(e.RangeTombstone())
		}
		c.out.addFromTable(e, c.rangeSeq)
	}
	return c.out.err
}

// affectedUpTo returns the range from the last key that was copied to key.
func (c *tableCopy) affectedUpTo(key []byte) *KeyRange {
	switch {
	case c.bounds.All && (!c.started || key == nil):
		return allKeys
	case c.started:
		return &KeyRange{First: bytes.Clone(c.last), Last: bytes.Clone(key)}
	default:
		return &KeyRange{First: c.bounds.First, Last: bytes.Clone(key)}
	}
}
