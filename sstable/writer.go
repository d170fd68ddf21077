package sstable

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/vfs"
)

// WriterOptions configure a table. The zero value gives Snappy and no filters.
type WriterOptions struct {
	Filter      filterblock.Policy
	Prefix      filterblock.PrefixRule
	Compression Compression
	// BitsPerKey, if set, chooses the key filter's size once the keys are known.
	BitsPerKey func(*Properties) float64
}

// Writer builds one table, from one goroutine. It ends with Finish or Abandon.
type Writer struct {
	opts  WriterOptions
	out   blockWriter
	props Properties
	block blockBuilder

	lastSeq              uint64
	hashes, prefixHashes []uint64
	expiries             expirySample
	counts               Counts // in the current row of the index
	rowCounts            []byte
	scratch              []byte
}

var hashesPool = sync.Pool{New: func() any { return new([]uint64) }}

// NewWriter starts a table in an empty file, which the caller syncs and closes.
func NewWriter(file vfs.File, opts WriterOptions) *Writer {
	opts.Filter = cmp.Or(opts.Filter, filterblock.None())
	w := &Writer{opts: opts, props: Properties{Blocks: map[string]BlockHandle{}}, block: blockBuilder{limit: BlockBytes}}
	w.hashes = (*hashesPool.Get().(*[]uint64))[:0]
	w.out = blockWriter{file: file, compression: cmp.Or(opts.Compression, Snappy)}
	if w.out.compression != Snappy {
		w.props.Compression = opts.Compression
	}
	if opts.Compression == Zstd {
		w.block.limit = zstdBlockBytes
		w.require(FeatureZstd)
	}
	if opts.Filter.Kind() != filterblock.KindNone && opts.Prefix.Active() {
		w.props.PrefixRule = opts.Prefix
	}
	return w
}

func (w *Writer) require(feature string) {
	if !slices.Contains(w.props.Requires, feature) {
		w.props.Requires = append(w.props.Requires, feature)
	}
}

// Properties describes what has been added so far.
func (w *Writer) Properties() *Properties { return &w.props }

// Add appends an entry, which must sort after the one before.
func (w *Writer) Add(e *entry.Entry) error {
	p := &w.props
	order, large := bytes.Compare(e.Key, p.Largest), isLarge(e)
	switch {
	case !e.Kind.Known() || len(e.Key) > entry.MaxKeyBytes || len(e.Value) > entry.MaxValueBytes:
		return fmt.Errorf("the entry for %.64q is of no known kind, or too large", e.Key)
	case p.Entries == 0:
		p.Smallest = bytes.Clone(e.Key)
		order = +1
	case order < 0 || order == 0 && e.Seq >= w.lastSeq:
		return fmt.Errorf("the entry for %.64q is out of order", e.Key)
	case len(w.block.tags) > 0 && (large || !w.block.fits(e)):
		if err := w.finishBlock(separator(p.Largest, e.Key)); err != nil {
			return err
		}
	}
	hash := filter.Hash(e.Key)
	w.counts.add(e)
	if !large {
		w.block.add(e, hash)
	} else if err := w.addLarge(e); err != nil {
		return err
	}
	size := e.Size()
	if order == 0 {
		p.StaleBytes += size
	} else {
		w.hashes = append(w.hashes, hash)
		if p.PrefixRule.Active() {
			w.addPrefix(e.Key)
		}
	}
	if e.Kind == entry.Delete {
		p.Tombstones++
	}
	if e.Kind == entry.DeleteRange {
		w.require(FeatureRanges)
	}
	if e.Expires != 0 {
		w.expiries.add(e)
	}
	p.Entries++
	p.RawBytes += size
	p.LargestEntry = max(p.LargestEntry, size)
	p.MaxSeq = max(p.MaxSeq, e.Seq)
	p.Largest = append(p.Largest[:0], e.Key...)
	w.lastSeq = e.Seq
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
	row := indexRow{entries: uint64(len(w.block.tags)), separator: separator}
	if row.entries == 0 {
		return nil // the last entry was large
	}
	w.endRow()
	return w.out.add(w.block.finish(), toCompress, 0, &row)
}

// Abandon returns once the writer has stopped using the file.
func (w *Writer) Abandon() { w.out.background.Wait() }

// Finish completes a table of at least one entry: it writes the filters, the
// index, the properties and the footer.
func (w *Writer) Finish() error {
	p := &w.props
	if p.Entries == 0 {
		return errors.New("a table cannot be empty")
	}
	if err := cmp.Or(w.finishBlock(p.Largest), w.out.finishData(), w.opts.Filter.Validate(), w.opts.Compression.Validate()); err != nil {
		return err
	}
	bitsPerKey := w.opts.Filter.BitsPerKey()
	if w.opts.BitsPerKey != nil {
		bitsPerKey = w.opts.BitsPerKey(p)
	}
	if w.opts.Filter.FiltersKeys() {
		p.Filter = w.addFilter(filterBlock, w.hashes, bitsPerKey)
	}
	hashesPool.Put(new(w.hashes))
	w.hashes = nil
	if p.PrefixRule.Active() {
		p.PrefixFilter = w.addFilter(prefixFilterBlock, w.prefixHashes, w.opts.Filter.BitsPerKey())
	}
	if w.expiries.entries > 0 {
		w.require(FeatureExpiry)
		p.Expiries = w.expiries.eighths(p)
	}
	if w.expiries.entries > 0 || p.Tombstones > 0 && p.RawBytes > BlockBytes {
		p.Blocks[countsBlock] = w.out.addMeta(w.rowCounts)
	}
	p.Blocks[indexBlock] = w.out.addMeta(w.out.index)
	properties, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return w.out.finish(w.out.addMeta(properties))
}

func (w *Writer) addFilter(name string, hashes []uint64, bitsPerKey float64) filterblock.Info {
	block, info := w.opts.Filter.Build(hashes, bitsPerKey)
	w.props.Blocks[name] = w.out.addMeta(block)
	return info
}
