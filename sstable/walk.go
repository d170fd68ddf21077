package sstable

import (
	"encoding/binary"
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
	window      []byte
	windowStart int64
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
	length, meta := frameHead(head)
	if length == 0 || length > w.Size-offset {
		return none, nil
	}
	// Random bytes often look like the start of a very long frame. Checking first
	// that another frame follows saves computing a checksum of megabytes for each.
	if end := offset + length; searching && length > 8*BlockBytes && w.Size-end > footerBytes {
		next, err := w.read(BlockHandle{end, footerBytes}, nil)
		if following, _ := frameHead(next); following == 0 {
			return none, err
		}
	}
	frame, err := w.peek(offset, length)
	if err != nil {
		return none, err
	}
	part := Part{Kind: Meta, BlockHandle: BlockHandle{offset, length}}
	data, err := unframe(w.Name, offset, frame, &w.block)
	if err == nil && !meta {
		part.Kind = Data
		part.Entries, err = w.decode(offset, data)
	}
	if errors.Is(err, corruption.ErrCorrupt) {
		return none, nil
	}
	w.Fingerprint = corruption.Checksum(w.Fingerprint, frame[:4])
	return part, err
}

// frameHead returns the length of the frame that head would start, or 0 if it
// cannot start one.
func frameHead(head []byte) (length int64, meta bool) {
	if len(head) < 6 || head[4]&^(snappyFlag|metaFlag) != 0 {
		return 0, false
	}
	payload, n := binary.Uvarint(head[5:])
	if payload == 0 || payload > maxFrameBytes {
		return 0, false
	}
	return int64(5+n) + int64(payload), head[4]&metaFlag != 0
}

// peek returns length bytes from offset, or as many as the file has. Offsets
// never go back.
func (w *walker) peek(offset, length int64) (data []byte, err error) {
	length = min(length, w.Size-offset)
	if offset+length > w.windowStart+int64(len(w.window)) {
		w.windowStart = offset
		w.window, err = w.read(BlockHandle{offset, min(max(length, windowBytes), w.Size-offset)}, w.window)
		if err != nil {
			return nil, err
		}
	}
	return w.window[offset-w.windowStart:][:length], nil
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
