package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/vfs"
)

// End describes where a log's records stop.
type End struct {
	Offset int64 // just past the last intact record
	Length int64 // of the file, which may go on with zeros or a torn record

	salt    uint32
	synced  int64 // how much the records show to have been synced
	tornEnd int64 // just past the last byte that is not zero
}

// WithoutRecords makes Repair erase all the records, as if the first were torn.
func (e End) WithoutRecords() End {
	e.Offset, e.synced = HeaderBytes, HeaderBytes
	return e
}

// Read calls visit with each record of the log, in order, and stops at its
// first error. A torn end is normal, and a bad record that had been synced is
// an error that matches kv.ErrCorrupt.
func Read(fsys vfs.FS, name string, visit func(offset int64, payload []byte) error) (End, error) {
	data, err := readFile(fsys, name)
	if err != nil {
		return End{}, err
	}
	end := End{Offset: HeaderBytes, Length: int64(len(data)), synced: HeaderBytes, tornEnd: int64(zerosStart(data))}
	if end.salt, err = parseFileHeader(name, data); err != nil {
		return End{}, err
	}
	for part := range parts(data, end.salt) {
		switch {
		case part.Kind != Record:
		case part.Offset == end.Offset:
			end.Offset += part.Length
			end.synced = part.synced
			err = visit(part.Offset, part.Payload)
		case part.synced > end.Offset:
			err = corruption.At(name, end.Offset, "bad record, in a log that was synced up to offset %d", part.synced)
		}
		if err != nil {
			return End{}, err
		}
	}
	return end, nil
}

// PartKind says what a stretch of a log is.
type PartKind string

// The kinds of part.
const (
	Header  PartKind = "header"
	Record  PartKind = "record"
	Zeros   PartKind = "zeros"   // at the end, where a writer preallocates
	Damaged PartKind = "damaged" // or torn by a crash
)

// Part is one stretch of a log.
type Part struct {
	Kind           PartKind
	Offset, Length int64
	Payload        []byte // of a record

	synced int64
}

// Walk calls visit with every part of a log in order, for tools that inspect
// or salvage it. Unlike Read it goes on past corruption.
func Walk(fsys vfs.FS, name string, visit func(Part) error) error {
	data, err := readFile(fsys, name)
	if err != nil {
		return err
	}
	if len(data) < HeaderBytes {
		return visit(Part{Kind: Damaged, Length: int64(len(data))})
	}
	header := Part{Kind: Header, Length: HeaderBytes}
	if _, err := parseFileHeader(name, data); errors.Is(err, errors.ErrUnsupported) {
		return err
	} else if err != nil {
		header.Kind = Damaged
	}
	err = visit(header)
	// If the corruption reached the salt, no record passes.
	for part := range parts(data, le.Uint32(data[12:])) {
		if err != nil {
			break
		}
		err = visit(part)
	}
	return err
}

// parts yields all that follows the header. Past a bad record it finds the next
// one by its checksum.
func parts(data []byte, salt uint32) iter.Seq[Part] {
	zeros := zerosStart(data)
	partAt := func(offset int) Part {
		if payload, synced, ok := parseRecord(data, salt, offset); ok {
			return Part{Record, int64(offset), int64(recordHeaderBytes + len(payload)), payload, synced}
		}
		if offset >= zeros {
			return Part{Kind: Zeros, Offset: int64(offset), Length: int64(len(data) - offset)}
		}
		for next := offset + 1; next < zeros; next++ {
			if _, _, ok := parseRecord(data, salt, next); ok {
				return Part{Kind: Damaged, Offset: int64(offset), Length: int64(next - offset)}
			}
		}
		return Part{Kind: Damaged, Offset: int64(offset), Length: int64(len(data) - offset)}
	}
	return func(yield func(Part) bool) {
		for offset := HeaderBytes; offset < len(data); {
			part := partAt(offset)
			if !yield(part) {
				return
			}
			offset += int(part.Length)
		}
	}
}

func zerosStart(data []byte) int { return len(bytes.TrimRight(data, "\x00")) }

// readFile reads a whole log. That is about as large as the memtable it fills.
func readFile(fsys vfs.FS, name string) (data []byte, err error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	if size > min(math.MaxInt, math.MaxUint32) {
		return nil, corruption.At(name, 0, "a log cannot be %d bytes long", size)
	}
	data = make([]byte, size)
	n, err := f.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) { // its writer may just have trimmed it
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return data[:n], nil
}
