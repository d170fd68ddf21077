package wal

import (
	"bytes"
	"errors"

	"github.com/siftkv/siftkv/vfs"
)

// PartKind says what a stretch of a log is.
type PartKind string

// The kinds of part.
const (
	Header  PartKind = "header"
	Record  PartKind = "record"
	Zeros   PartKind = "zeros"   // at the end, where a writer keeps them ahead of itself
	Damaged PartKind = "damaged" // or torn by a crash
)

// Part is one stretch of a log.
type Part struct {
	Kind           PartKind
	Offset, Length int64
	Payload        []byte // of a record
}

// Walk calls visit with every part of a log in order. Unlike Read it goes on
// past damage, so the records that it finds need not be consecutive.
func Walk(fsys vfs.FS, name string, visit func(Part) error) error {
	data, err := readFile(fsys, name)
	if err != nil {
		return err
	}
	if len(data) < HeaderBytes {
		return visit(Part{Kind: Damaged, Length: int64(len(data))})
	}
	part := Part{Kind: Header, Length: HeaderBytes}
	if _, err := parseFileHeader(name, data); errors.Is(err, errors.ErrUnsupported) {
		return err
	} else if err != nil {
		part.Kind = Damaged
	}
	// If the damage reached the salt, no record passes.
	salt := le.Uint32(data[12:])
	for {
		if err := visit(part); err != nil {
			return err
		}
		offset := int(part.Offset + part.Length)
		if offset == len(data) {
			return nil
		}
		part = partAt(data, salt, offset)
	}
}

func partAt(data []byte, salt uint32, offset int) Part {
	if payload, _, ok := parseRecord(data, salt, offset); ok {
		return Part{Record, int64(offset), int64(recordBytes + len(payload)), payload}
	}
	kind, end := Damaged, offset+1
	if len(bytes.TrimLeft(data[offset:], "\x00")) == 0 {
		kind, end = Zeros, len(data)
	}
	for ; end < len(data); end++ {
		if _, _, ok := parseRecord(data, salt, end); ok {
			break
		}
	}
	return Part{Kind: kind, Offset: int64(offset), Length: int64(end - offset)}
}
