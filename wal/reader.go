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

// SameLog reports whether two ends are of one log, and not of one that replaced the other.
func (e End) SameLog(other End) bool { return e.salt == other.salt }

// WithoutRecords makes Repair erase all the records, as if the first were torn.
func (e End) WithoutRecords() End {
	e.Offset, e.synced = HeaderBytes, HeaderBytes
	return e
}

// Read calls visit with each record of the log, in order, and stops at its
// first error. A torn end is normal, and a bad record that had been synced is
// an error that matches kv.ErrCorrupt.
func Read(fsys vfs.FS, name string, visit func(offset int64, payload []byte) error) (end End, err error) {
	f, err := fsys.Open(name)
	if err != nil {
		return End{}, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	return ReadFrom(f, name, End{}, visit)
}

// File is the part of vfs.File that reading needs.
type File interface {
	io.ReaderAt
	Size() (int64, error)
}

// ReadFrom is Read for the records after an End that an earlier call returned, or for
// all after the zero End. A log that is being written can look corrupt for a moment.
func ReadFrom(f File, name string, from End, visit func(offset int64, payload []byte) error) (End, error) {
	data, length, err := readAfter(f, name, from.Offset)
	if err != nil {
		return End{}, err
	}
	end := from
	end.Length, end.tornEnd = length, from.Offset+int64(zerosStart(data))
	if from.Offset == 0 {
		if end.salt, err = parseFileHeader(name, data); err != nil {
			return End{}, err
		}
		end.Offset, end.synced, data = HeaderBytes, HeaderBytes, data[HeaderBytes:]
	}
	for part := range parts(data, end.salt, end.Offset) {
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
	f, err := fsys.Open(name)
	if err != nil {
		return err
	}
	data, _, err := readAfter(f, name, 0)
	if err := errors.Join(err, f.Close()); err != nil {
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
	for part := range parts(data[HeaderBytes:], le.Uint32(data[12:]), HeaderBytes) {
		if err != nil {
			break
		}
		err = visit(part)
	}
	return err
}

// parts yields all of data, which lies at start in its log. Past a bad record it finds
// the next one by its checksum.
func parts(data []byte, salt uint32, start int64) iter.Seq[Part] {
	zeros := zerosStart(data)
	partAt := func(i int) Part {
		offset := start + int64(i)
		if payload, synced, ok := parseRecord(data[i:], salt, offset); ok {
			return Part{Record, offset, int64(recordHeaderBytes + len(payload)), payload, synced}
		}
		if i >= zeros {
			return Part{Kind: Zeros, Offset: offset, Length: int64(len(data) - i)}
		}
		for next := i + 1; next < zeros; next++ {
			if _, _, ok := parseRecord(data[next:], salt, start+int64(next)); ok {
				return Part{Kind: Damaged, Offset: offset, Length: int64(next - i)}
			}
		}
		return Part{Kind: Damaged, Offset: offset, Length: int64(len(data) - i)}
	}
	return func(yield func(Part) bool) {
		for i := 0; i < len(data); {
			part := partAt(i)
			if !yield(part) {
				return
			}
			i += int(part.Length)
		}
	}
}

func zerosStart(data []byte) int {
	const stride = 4 << 10 // there may be megabytes of them
	for bytes.HasSuffix(data, zeros[:stride]) {
		data = data[:len(data)-stride]
	}
	return len(bytes.TrimRight(data, "\x00"))
}

// readAfter reads all of a log from an offset on, which is at most about as much as
// the memtable that it fills.
func readAfter(f File, name string, offset int64) (data []byte, length int64, err error) {
	size, err := f.Size()
	if err != nil {
		return nil, 0, err
	}
	if size > min(math.MaxInt, math.MaxUint32) {
		return nil, 0, corruption.At(name, 0, "a log cannot be %d bytes long", size)
	}
	data = make([]byte, max(0, size-offset))
	n, err := f.ReadAt(data, offset)
	if err != nil && !errors.Is(err, io.EOF) { // its writer may just have trimmed it
		return nil, 0, fmt.Errorf("read %s: %w", name, err)
	}
	return data[:n], min(size, offset+int64(n)), nil
}
