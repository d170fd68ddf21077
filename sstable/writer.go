package sstable

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/internal/damage"
	"github.com/siftkv/siftkv/internal/entry"
	"github.com/siftkv/siftkv/vfs"
)

// Tables are written in aligned pieces of this size, which Linux can cache in
// equally large pages.
const writeBytes = 256 << 10

// Writer builds one table. After an error it must be abandoned.
type Writer struct {
	file   vfs.File
	policy filterblock.Policy
	props  Properties

	block  blockBuilder
	framer framer
	index  []byte
	footer footer

	pending []byte // frames not yet written
	written int64

	hashes, prefixHashes []uint64
}

// NewWriter starts a table in an empty file, which the caller syncs and closes.
func NewWriter(file vfs.File, policy filterblock.Policy, rule filterblock.PrefixRule) *Writer {
	w := &Writer{file: file, policy: policy, props: Properties{Blocks: map[string]Extent{}}}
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
	at := w.addFrame(w.block.finish(), 0)
	w.index = appendIndexRow(w.index, int(at.Length), entries, separator)
	if len(w.pending) < writeBytes {
		return nil
	}
	return w.writePending(len(w.pending) / writeBytes * writeBytes)
}

func (w *Writer) addFrame(block []byte, flags byte) Extent {
	start := len(w.pending)
	offset := w.written + int64(start)
	w.pending = w.framer.appendFrame(w.pending, block, flags, offset)
	w.footer.fingerprint = damage.Checksum(w.footer.fingerprint, w.pending[start:start+4])
	return Extent{offset, int64(len(w.pending) - start)}
}

func (w *Writer) writePending(n int) error {
	_, err := w.file.WriteAt(w.pending[:n], w.written)
	w.file.Advise(vfs.WillSync, w.written, int64(n))
	w.written, w.pending = w.written+int64(n), append(w.pending[:0], w.pending[n:]...)
	return err
}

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
	err := w.finishBlock(p.Largest)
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
