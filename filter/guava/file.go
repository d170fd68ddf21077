package guava

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
)

// A file is a strategy byte, a probe count byte, a 32-bit word count and the
// words, all big-endian.
const (
	headerBytes = 6
	chunkWords  = 8 << 10
)

// Read returns the filter that Guava's writeTo, or WriteTo, saved. It reads no
// further than the filter's end. Input that ends early gives io.ErrUnexpectedEOF.
func Read(r io.Reader) (*Filter, error) {
	var header [headerBytes]byte
	if err := readFull(r, header[:]); err != nil {
		return nil, err
	}
	f := &Filter{strategy: header[0], probes: int(header[1])}
	count := binary.BigEndian.Uint32(header[2:])
	if f.strategy > strategy64 || f.probes == 0 || count == 0 || count > maxWords {
		return nil, fmt.Errorf("guava: not a usable filter: strategy %d, %d probes, %d words", f.strategy, f.probes, count)
	}
	buf := make([]byte, 8*min(count, chunkWords))
	for left := int(count); left > 0; left -= chunkWords {
		chunk := buf[:8*min(left, chunkWords)]
		if err := readFull(r, chunk); err != nil {
			return nil, err
		}
		// The count may be corrupt, so memory grows only as data arrives.
		if len(chunk)/8 > cap(f.words)-len(f.words) {
			f.words = append(make([]uint64, 0, len(f.words)+min(left, 4*len(f.words)+chunkWords)), f.words...)
		}
		for word := range slices.Chunk(chunk, 8) {
			f.words = append(f.words, binary.BigEndian.Uint64(word))
		}
	}
	return f, nil
}

func readFull(r io.Reader, p []byte) error {
	_, err := io.ReadFull(r, p)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return fmt.Errorf("guava: read filter: %w", err)
	}
	return nil
}

// WriteTo saves the filter for Guava's readFrom. It includes at least the adds
// that ended before it began.
func (f *Filter) WriteTo(w io.Writer) (written int64, err error) {
	if len(f.words) == 0 {
		return 0, errors.New("guava: write filter: it is a zero value")
	}
	buf := binary.BigEndian.AppendUint32([]byte{f.strategy, byte(f.probes)}, uint32(len(f.words)))
	for words := range slices.Chunk(f.words, chunkWords) {
		for i := range words {
			buf = binary.BigEndian.AppendUint64(buf, atomic.LoadUint64(&words[i]))
		}
		n, err := w.Write(buf)
		written += int64(n)
		if err != nil {
			return written, fmt.Errorf("guava: write filter: %w", err)
		}
		buf = buf[:0]
	}
	return written, nil
}
