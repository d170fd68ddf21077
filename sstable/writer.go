package sstable

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/vfs"
)

// Writer builds one table. It ends with Finish, or with Abandon.
type Writer struct {
	sink
	policy filterblock.Policy
	props  Properties
	block  blockBuilder

	hashes, prefixHashes []uint64
}

// NewWriter starts a table in an empty file, which the caller syncs and closes.
func NewWriter(file vfs.File, policy filterblock.Policy, rule filterblock.PrefixRule) *Writer {
	w := &Writer{policy: policy, props: Properties{Blocks: map[string]Extent{}}}
	w.file, w.filling, w.spare = file, &blockBatch{}, &blockBatch{}
	if policy.Kind() != filterblock.KindNone && rule.Active() {
		w.props.PrefixRule = rule
	}
	return w
}

// Properties describes what has been added so far.
func (w *Writer) Properties() *Properties { return &w.props }

// Add appends an entry, which must sort after the one before.
func (w *Writer) Add(e *entry.Entry) error {
	p := &w.props
	order := 1
	if p.Entries == 0 {
		p.Smallest = bytes.Clone(e.Key)
	} else if order = bytes.Compare(e.Key, p.Largest); order < 0 {
		return errors.New("table entries are out of order")
	} else if !w.block.fits(e) {
		if err := w.finishBlock(separate(p.Largest, e.Key)); err != nil {
			return err
		}
	}
	hash := filter.Hash(e.Key)
	w.block.add(e, hash)
	if order == 0 {
		p.StaleBytes += e.Size()
	} else {
		w.hashes = append(w.hashes, hash)
		w.addPrefix(e.Key)
	}
	if e.Kind == entry.Delete {
		p.Tombstones++
	}
	p.Entries++
	p.RawBytes += e.Size()
	p.LargestEntry, p.MaxSeq = max(p.LargestEntry, e.Size()), max(p.MaxSeq, e.Seq)
	p.Largest = append(p.Largest[:0], e.Key...)
	return nil
}

func (w *Writer) addPrefix(key []byte) {
	if prefix, ok := w.props.PrefixRule.Of(key); ok {
		hash := filter.Hash(prefix)
		if n := len(w.prefixHashes); n == 0 || w.prefixHashes[n-1] != hash {
			w.prefixHashes = append(w.prefixHashes, hash)
		}
	}
}

func (w *Writer) finishBlock(separator []byte) error {
	entries := len(w.block.tags)
	return w.addData(w.block.finish(), separator, entries)
}

// Abandon returns once the writer has let go of the file.
func (w *Writer) Abandon() { w.storing.Wait() }

func (w *Writer) addFilter(name string, hashes []uint64, bitsPerKey float64) (filterblock.Info, error) {
	block, info, err := w.policy.Build(hashes, bitsPerKey)
	w.props.Blocks[name] = w.addFrame(block, metaFlag)
	return info, err
}

// Finish completes a table of at least one entry, with a filter of that size.
func (w *Writer) Finish(bitsPerKey float64) error {
	p := &w.props
	if p.Entries == 0 {
		return errors.New("a table cannot be empty")
	}
	err := cmp.Or(w.finishBlock(p.Largest), w.finishData())
	if err == nil && w.policy.Kind() != filterblock.KindNone {
		p.Filter, err = w.addFilter(filterBlock, w.hashes, bitsPerKey)
	}
	if err == nil && p.PrefixRule.Active() {
		p.PrefixFilter, err = w.addFilter(prefixFilterBlock, w.prefixHashes, w.policy.BitsPerKey())
	}
	if err != nil {
		return err
	}
	p.Blocks[indexBlock] = w.addFrame(w.index, metaFlag)
	properties, err := json.Marshal(p)
	if err != nil {
		return err
	}
	w.footer.propertiesOffset = w.addFrame(properties, metaFlag).Offset
	w.pending = w.footer.appendTo(w.pending)
	return w.writePending(len(w.pending))
}
