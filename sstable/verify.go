package sstable

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/internal/corruption"
)

// Verify reads the whole table, past the cache. It checks every checksum, the
// order of the entries, that the filters, the index and the tags would lead a
// lookup to each key, and that every block is this table's own.
func (r *Reader) Verify() error {
	var fingerprint uint32
	addFrame := func(frame []byte) { fingerprint = corruption.Checksum(fingerprint, frame[:4]) }
	if err := r.verifyEntries(addFrame); err != nil {
		return err
	}
	named := slices.SortedFunc(maps.Values(r.Blocks), func(a, b BlockHandle) int { return cmp.Compare(a.Offset, b.Offset) })
	for _, at := range append(slices.Compact(named), r.propertiesAt) {
		frame, err := r.read(at, nil)
		if err == nil {
			_, err = unframe(r.Name, at.Offset, frame, new([]byte))
		}
		if err != nil {
			return err
		}
		addFrame(frame)
	}
	if fingerprint != r.Fingerprint {
		return corruption.At(r.Name, r.Size-footerBytes, "the blocks do not add up to the table's fingerprint")
	}
	return nil
}

// verifyEntries also passes each frame of data to visit.
func (r *Reader) verifyEntries(visit func(frame []byte)) error {
	var it Iterator
	it.Reset(r, nil)
	defer it.Close()
	var last entry.Entry
	var entries int64
	for e := it.SeekGE(nil); e != nil; e = it.Next() {
		hash := filter.Hash(e.Key)
		admitted, err := r.MayContain(hash)
		if admitted && err == nil {
			admitted, err = r.MayHavePrefixOf(e.Key)
		}
		if err != nil {
			return err
		}
		newKey := entries == 0 || !bytes.Equal(e.Key, last.Key)
		var problem string
		switch {
		case entries > 0 && !e.Follows(&last):
			problem = "is out of order"
		case entries == 0 && !bytes.Equal(e.Key, r.Smallest), e.Seq > r.MaxSeq:
			problem = "is outside the table's bounds"
		case !admitted:
			problem = "is hidden by a filter"
		case newKey && it.index.separators.Search(e.Key) != it.blockAt:
			problem = "is not where the index leads"
		case e.Large == nil && it.current.tags[it.at] != tagOf(hash):
			problem = "has the wrong tag"
		}
		if problem != "" {
			return corruption.At(r.Name, it.index.offsets[it.blockAt], "entry %d of the block %s", it.at, problem)
		}
		if it.at == 0 {
			if err := it.verifyBlock(visit); err != nil {
				return err
			}
		}
		last = entry.Entry{Key: append(last.Key[:0], e.Key...), Seq: e.Seq}
		entries++
	}
	if it.Err() == nil && (entries != r.Entries || !bytes.Equal(last.Key, r.Largest)) {
		return corruption.At(r.Name, r.Blocks[indexBlock].Offset, "the index does not lead to the table's %d entries", r.Entries)
	}
	return it.Err()
}

// verifyBlock visits the current block's frames, and checks a large value.
func (it *Iterator) verifyBlock(visit func(frame []byte)) error {
	if it.entry.Large == nil {
		frame, err := it.block(it.blockAt)
		if err == nil {
			visit(frame)
		}
		return err
	}
	var piece []byte
	length := 0
	err := it.values.eachFrame(it.blockAt, func(offset int64, frame []byte) error {
		data, err := unframe(it.reader.Name, offset, frame, &piece)
		if err != nil {
			return err
		}
		if frame[4]&valueFlag != 0 {
			length += len(data)
		}
		visit(frame)
		return nil
	})
	if err == nil && length != it.entry.Large.Len() {
		return corruption.At(it.reader.Name, it.index.offsets[it.blockAt], "a large value has the wrong length")
	}
	return err
}
