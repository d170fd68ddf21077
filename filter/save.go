package filter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/siftkv/siftkv/internal/corruption"
)

// A saved filter is the magic, a version byte, a kind byte, the kind's fields
// and a CRC-32C of all those. docs/filters.md lists the fields.
const (
	magic   = "SiftFl"
	version = 1

	kindBloom    = 'B'
	kindScalable = 'S'
	kindCounting = 'N'
	kindCuckoo   = 'C'

	chunkBytes = 64 << 10
)

var errSaveZero = errors.New("save filter: it is a zero value")

type savable interface {
	io.WriterTo
	Size() int64
	encode(*encoder)
}

func save(w io.Writer, kind byte, f savable) (int64, error) {
	if f.Size() == 0 {
		return 0, errSaveZero
	}
	e := encoder{w: w, buf: make([]byte, 0, min(f.Size(), chunkBytes)+256)}
	e.buf = append(append(e.buf, magic...), version, kind)
	f.encode(&e)
	e.buf = binary.LittleEndian.AppendUint32(e.buf, corruption.Checksum(e.crc, e.buf))
	e.flush()
	return e.written, e.err
}

func marshal(f savable) ([]byte, error) {
	buf := bytes.NewBuffer(make([]byte, 0, min(f.Size()+1024, maxBytes)))
	if _, err := f.WriteTo(buf); err != nil {
		return nil, err
	}
	return buf.Bytes(), nil
}

// encoder writes in chunks, and nothing more after an error.
type encoder struct {
	w       io.Writer
	buf     []byte
	crc     uint32
	written int64
	err     error
}

func (e *encoder) flush() {
	if e.err == nil {
		e.crc = corruption.Checksum(e.crc, e.buf)
		n, err := e.w.Write(e.buf)
		e.written += int64(n)
		if err != nil {
			e.err = fmt.Errorf("save filter: %w", err)
		}
	}
	e.buf = e.buf[:0]
}

func (e *encoder) flushIfFull() {
	if len(e.buf) >= chunkBytes {
		e.flush()
	}
}

func (e *encoder) uint64(v uint64) {
	e.buf = binary.LittleEndian.AppendUint64(e.buf, v)
	e.flushIfFull()
}

func (e *encoder) ints(values ...int) {
	for _, v := range values {
		e.uint64(uint64(v))
	}
}

func (e *encoder) line(l *line) {
	buf := e.buf
	for _, word := range l.load() {
		buf = binary.LittleEndian.AppendUint64(buf, word)
	}
	e.buf = buf
	e.flushIfFull()
}

func (e *encoder) bytes(data []byte) {
	for len(data) > 0 {
		n := min(len(data), chunkBytes-len(e.buf))
		e.buf = append(e.buf, data[:n]...)
		data = data[n:]
		e.flushIfFull()
	}
}
