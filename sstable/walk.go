package sstable

import (
	"cmp"
	"errors"
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/corruption"
)

// PartKind says what a stretch of a table is.
type PartKind string

// The kinds of part.
const (
	Data    PartKind = "data"
	Meta    PartKind = "meta" // a filter, the index or the properties
	Footer  PartKind = "footer"
	Damaged PartKind = "damaged"
)

// Part is one stretch of a table.
type Part struct {
	Kind PartKind
	BlockHandle
	Entries []entry.Entry // of a data block; valid until the visit returns
}

const (
	windowBytes   = 256 << 10
	maxFrameBytes = 2 * entry.MaxValueBytes
)

// Walk calls visit with every part of a table in order, for tools that inspect or
// salvage it. It needs neither the index nor the footer, and past corruption it
// finds the next block by its checksum. It returns the fingerprint of those found.
func Walk(file File, name string, visit func(Part) error) (fingerprint uint32, err error) {
	size, err := file.Size()
	if err != nil {
		return 0, err
	}
	w := walker{Reader: &Reader{Name: name, Size: size, file: file}}
	var end int64 // of the last part
	for offset := int64(0); offset < size; {
		part, err := w.partAt(offset, offset > end)
		if err != nil {
			return 0, err
		}
		if part.Kind == Damaged {
			offset++
			continue
		}
		if offset > end {
			err = visit(Part{Kind: Damaged, BlockHandle: BlockHandle{end, offset - end}})
		}
		if err == nil {
			err = visit(part)
		}
		if err != nil {
			return 0, err
		}
		offset += part.Length
		end = offset
	}
	if end < size {
		err = visit(Part{Kind: Damaged, BlockHandle: BlockHandle{end, size - end}})
	}
	return w.Fingerprint, err
}

type walker struct {
	*Reader
	buffered    []byte
	bufferStart int64
	block       []byte
	entries     []entry.Entry
}

// partAt returns the intact part that starts at offset, if there is one.
func (w *walker) partAt(offset int64, searching bool) (Part, error) {
	none := Part{Kind: Damaged}
	head, err := w.peek(offset, footerBytes)
	if err != nil {
		return none, err
	}
	if w.Size-offset == footerBytes {
		if _, err := parseFooter(w.Name, offset, head); !errors.Is(err, corruption.ErrCorrupt) {
			return Part{Kind: Footer, BlockHandle: BlockHandle{offset, footerBytes}}, err
		}
	}
	length := frameHead(head)
	// A piece of a large value is of no use without the key before it.
	if length == 0 || length > w.Size-offset || head[4]&valueFlag != 0 {
		return none, nil
	}
	// Random bytes often look like the start of a very long frame. Checking first
	// that another frame follows saves computing a checksum of megabytes for each.
	if end := offset + length; searching && length > 8*BlockBytes && w.Size-end > footerBytes {
		next, err := w.read(BlockHandle{end, footerBytes}, nil)
		if frameHead(next) == 0 {
			return none, err
		}
	}
	part, flags := Part{Kind: Data, BlockHandle: BlockHandle{offset, length}}, head[4]
	data, err := w.readFrame(offset, length)
	switch {
	case err != nil:
	case flags&metaFlag != 0:
		part.Kind = Meta
	case flags&keyFlag != 0:
		err = w.readLarge(&part, data)
	default:
		part.Entries, err = w.decode(offset, data)
	}
	if errors.Is(err, corruption.ErrCorrupt) {
		return none, nil
	}
	return part, err
}

// frameHead is frameLength for bytes that may be anything.
func frameHead(head []byte) int64 {
	if length := frameLength(head); length > 6 && head[4]&^knownFlags == 0 {
		return length
	}
	return 0
}

// readLarge extends the part of a large value's key over its pieces, and decodes the entry.
func (w *walker) readLarge(part *Part, keyFrame []byte) error {
	var row indexRow
	if _, ok := row.parse(keyFrame); !ok || row.entries != 0 {
		return corruption.ErrCorrupt
	}
	var e entry.Entry
	row.readEntry(&e)
	e.Key = slices.Clone(e.Key)
	for uint64(len(e.Value)) < row.valueBytes {
		offset := part.Offset + part.Length
		head, err := w.peek(offset, footerBytes)
		if err != nil || frameHead(head) == 0 || head[4]&valueFlag == 0 {
			return cmp.Or(err, corruption.ErrCorrupt)
		}
		length := frameHead(head)
		piece, err := w.readFrame(offset, length)
		if err != nil {
			return err
		}
		e.Value = append(e.Value, piece...)
		part.Length += length
	}
	part.Entries = []entry.Entry{e}
	return nil
}

// readFrame returns a frame's block, and adds the frame to the fingerprint.
func (w *walker) readFrame(offset, length int64) ([]byte, error) {
	frame, err := w.peek(offset, length)
	if err != nil {
		return nil, err
	}
	data, err := unframe(w.Name, offset, frame, &w.block)
	if err == nil {
		w.Fingerprint = corruption.Checksum(w.Fingerprint, frame[:4])
	}
	return data, err
}

// peek returns length bytes from offset, or as many as the file has.
func (w *walker) peek(offset, length int64) (data []byte, err error) {
	length = min(length, w.Size-offset)
	if offset < w.bufferStart || offset+length > w.bufferStart+int64(len(w.buffered)) {
		w.bufferStart = offset
		w.buffered, err = w.read(BlockHandle{offset, min(max(length, windowBytes), w.Size-offset)}, w.buffered)
		if err != nil {
			return nil, err
		}
	}
	return w.buffered[offset-w.bufferStart:][:length], nil
}

func (w *walker) decode(offset int64, data []byte) ([]entry.Entry, error) {
	var b block
	if !b.parse(data) {
		return nil, corruption.ErrCorrupt
	}
	w.entries = slices.Grow(w.entries[:0], b.count())[:b.count()]
	clear(w.entries)
	for i := range w.entries {
		if e := &w.entries[i]; !b.read(i, e) {
			return nil, w.badEntry(offset, e.Kind)
		}
	}
	return w.entries, nil
}
