package salvage

import (
	"bytes"
	"errors"
	"io/fs"

	"github.com/siftkv/siftkv/internal/cache"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/sstable"
)

func (s *salvager) copyTable(t manifest.Table, p *plan) (err error) {
	c := tableCopy{salvager: s, name: s.path(t.Number, manifest.TableExt), bounds: allKeys}
	if p.ordered {
		c.bounds = &Span{First: t.Smallest, Last: t.Largest}
	}
	file, err := s.fs.Open(c.name)
	if errors.Is(err, fs.ErrNotExist) {
		s.note(c.name, c.bounds, "the file is missing")
		return nil
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	r, err := sstable.Open(file, c.name, cache.New(1))
	switch {
	case unlessDamage(err) != nil:
		return err
	case r != nil && p.dead[r.Fingerprint]:
		return nil
	case r != nil && p.ordered && r.Fingerprint != t.Fingerprint:
		s.note(c.name, c.bounds, "another table has taken its place, and was left out")
		return nil
	case r != nil:
		c.bounds = &Span{First: r.Smallest, Last: r.Largest}
	}
	problems := len(s.Problems)
	fingerprint, err := sstable.Walk(file, c.name, c.visit)
	if err != nil {
		return err
	}
	doubt := c.doubtUpTo(c.bounds.Last)
	if c.metaFollows || c.started && !c.bounds.All && bytes.Equal(c.last, c.bounds.Last) {
		doubt = nil
	}
	switch {
	case c.gap.Length > 0:
		s.noteBytes(c.name, doubt, c.gap.Offset, c.gap.Length)
	case r == nil:
		s.note(c.name, doubt, "the file has lost its end")
	case len(s.Problems) == problems && fingerprint != r.Fingerprint:
		c.stray = true
	}
	if c.stray {
		s.note(c.name, c.bounds, "it holds a block of another table")
	}
	return s.out.flush()
}

// tableCopy is the copying of one table.
type tableCopy struct {
	*salvager
	name   string
	bounds *Span

	started     bool
	last        []byte         // the latest key, once started
	gap         sstable.Extent // covers the damage since that key
	stray       bool           // a block passed its checksum but is not this table's
	metaFollows bool           // the data blocks ended before any such damage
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
		if order < 0 || !c.bounds.Contains(e.Key) {
			c.stray = true
			continue
		}
		if order == 0 && c.started {
			continue // a key's first version is its newest
		}
		if c.gap.Length > 0 {
			// This key is in doubt too: the gap may hold a newer version of it.
			c.noteBytes(c.name, c.doubtUpTo(e.Key), c.gap.Offset, c.gap.Length)
		}
		c.started, c.last, c.gap, c.metaFollows = true, append(c.last[:0], e.Key...), sstable.Extent{}, false
		c.out.add(e)
	}
	return c.out.err
}

// doubtUpTo returns the keys between the latest one and key.
func (c *tableCopy) doubtUpTo(key []byte) *Span {
	switch {
	case c.bounds.All && (!c.started || key == nil):
		return allKeys
	case c.started:
		return &Span{First: bytes.Clone(c.last), Last: bytes.Clone(key)}
	default:
		return &Span{First: c.bounds.First, Last: bytes.Clone(key)}
	}
}
