package ctl

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/vfs"
)

func (in *inspector) table(name string) (err error) {
	file, err := vfs.OS.Open(name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	// Without the properties, the other blocks are found but have no names.
	r, err := sstable.Open(file, name, nil)
	in.corrupt = errors.Is(err, kv.ErrCorrupt)
	if err != nil && !in.corrupt {
		return err
	}
	var blocks dataBlocks
	_, err = sstable.Walk(file, name, func(w sstable.Part) error {
		if w.Kind != sstable.Data {
			in.printBlocks(&blocks)
			in.corrupt = in.corrupt || w.Kind == sstable.Damaged
			in.printPart(describe(r, w))
			return in.err
		}
		blocks.add(w)
		if in.showBlocks || in.showEntries {
			in.printBlocks(&blocks)
		}
		for i := 0; in.showEntries && i < len(w.Entries); i++ {
			in.printEntry(&w.Entries[i])
		}
		return in.err
	})
	in.printBlocks(&blocks)
	return err
}

// dataBlocks is a series of adjacent data blocks, which is shown as one line.
type dataBlocks struct {
	part
	blocks            int64
	first, last       []byte
	areRanges         bool
	expiring, expired int64
}

func (r *dataBlocks) add(w sstable.Part) {
	if r.blocks == 0 {
		*r = dataBlocks{part: part{Kind: string(w.Kind), Offset: w.Offset}}
		r.first = bytes.Clone(w.Entries[0].Key)
		r.areRanges = w.Entries[0].Kind == entry.DeleteRange
	}
	for i := range w.Entries {
		if e := &w.Entries[i]; e.Expires != 0 {
			r.expiring++
			if entry.Latest.Judge(e) == entry.Deleted {
				r.expired++
			}
		}
	}
	r.blocks++
	r.Length += w.Length
	r.Entries += int64(len(w.Entries))
	r.last = append(r.last[:0], w.Entries[len(w.Entries)-1].Key...)
}

func (in *inspector) printBlocks(r *dataBlocks) {
	if r.blocks == 0 {
		return
	}
	contents := "keys"
	if r.areRanges {
		contents = "range tombstones that start at"
	}
	r.Detail = fmt.Sprintf("%s, %s %s to %s", count(r.blocks, "block"), contents, in.quote(r.first), in.quote(r.last))
	if r.expiring > 0 {
		r.Detail += fmt.Sprintf(", %d with an expiry, %d expired", r.expiring, r.expired)
	}
	in.printPart(r.part)
	r.blocks = 0
}

// describe names a part from the table's properties, if r could read them.
func describe(r *sstable.Reader, w sstable.Part) part {
	p := part{Kind: string(w.Kind), Offset: w.Offset, Length: w.Length}
	if r == nil || w.Kind == sstable.Damaged {
		return p
	}
	for name, at := range r.Blocks {
		if at == w.BlockHandle {
			p.Kind = name
		}
	}
	switch p.Kind {
	case "filter":
		p.Detail = fmt.Sprintf("%s, %.1f bits per key, %.3f%% false positives expected",
			r.Filter.Kind, 8*float64(r.Filter.Bytes)/float64(r.Entries), 100*r.Filter.Rate)
	case "prefix-filter":
		p.Detail = fmt.Sprintf("%s, by the rule %v", r.PrefixFilter.Kind, r.PrefixRule)
	case string(sstable.Meta):
		p.Kind, p.Entries = "properties", r.Entries
		p.Detail = fmt.Sprintf("%s, %d bytes of keys and values, sequence numbers up to %d", count(r.Tombstones, "tombstone"), r.RawBytes, r.MaxSeq)
	case string(sstable.Footer):
		p.Detail = fmt.Sprintf("fingerprint %08x", r.Fingerprint)
	}
	return p
}
