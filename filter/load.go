package filter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/siftkv/siftkv/internal/corruption"
)

// ErrCorrupt reports bytes that are corrupt, truncated, or not a saved filter
// of the kind being loaded. A newer version gives errors.ErrUnsupported.
var ErrCorrupt = errors.New("filter is corrupt")

// load replaces *f only once the checksum has matched.
func load[F any](r io.Reader, kind byte, f *F, decode func(*decoder) *F) (int64, error) {
	d := decoder{r: r}
	d.header(kind)
	loaded := decode(&d)
	want := d.crc
	d.require(binary.LittleEndian.Uint32(d.next(4)) == want, "checksum")
	if d.err != nil {
		return d.consumed, fmt.Errorf("load filter: %w", d.err)
	}
	*f = *loaded
	return d.consumed, nil
}

func unmarshal[F any](data []byte, kind byte, f *F, decode func(*decoder) *F) error {
	var loaded F
	n, err := load(bytes.NewReader(data), kind, &loaded, decode)
	if err != nil {
		return err
	}
	if extra := int64(len(data)) - n; extra > 0 {
		return fmt.Errorf("load filter: %w: %d bytes follow it", ErrCorrupt, extra)
	}
	*f = loaded
	return nil
}

// decoder keeps its first error, and reads nothing after it.
type decoder struct {
	r        io.Reader
	buf      []byte
	crc      uint32
	consumed int64
	err      error
}

func (d *decoder) require(ok bool, what string) {
	if !ok && d.err == nil {
		d.err = fmt.Errorf("%w: bad %s", ErrCorrupt, what)
	}
}

func (d *decoder) fill(p []byte) {
	if d.err != nil {
		return
	}
	n, err := io.ReadFull(d.r, p)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("%w: %w", ErrCorrupt, io.ErrUnexpectedEOF)
	}
	d.crc = corruption.Checksum(d.crc, p[:n])
	d.consumed += int64(n)
	d.err = err
}

// next returns n bytes that are valid until the next call.
func (d *decoder) next(n int) []byte {
	if len(d.buf) < n {
		d.buf = make([]byte, n)
	}
	d.fill(d.buf[:n])
	return d.buf[:n]
}

func (d *decoder) header(kind byte) {
	header := d.next(len(magic) + 2)
	d.require(string(header[:len(magic)]) == magic, "magic number")
	if got := header[len(magic)]; d.err == nil && got != version {
		d.err = fmt.Errorf("%w: format version %d, and this build reads %d", errors.ErrUnsupported, got, version)
	}
	if got := header[len(magic)+1]; d.err == nil && got != kind {
		d.err = fmt.Errorf("%w: its kind is %q, not %q", ErrCorrupt, got, kind)
	}
}

func (d *decoder) uint64() uint64 { return binary.LittleEndian.Uint64(d.next(8)) }

// int returns a field that must lie in [least, most], or least after an error.
func (d *decoder) int(name string, least, most int) int {
	v := d.uint64()
	d.require(least <= most && v >= uint64(least) && v <= uint64(most), name)
	if d.err != nil {
		return least
	}
	return int(v)
}

func (d *decoder) bytes(n int) []byte { return readSlice(d, n, 1, d.fill) }

func (d *decoder) lines(n int) []line {
	return readSlice(d, n, lineBytes, func(lines []line) {
		data := d.next(len(lines) * lineBytes)
		for i := range lines {
			for j := range lines[i] {
				lines[i][j] = binary.LittleEndian.Uint64(data[i*lineBytes+j*8:])
			}
		}
	})
}

// readSlice reads n elements a chunk at a time. Since n may be corrupt, it
// first reads n/8 elements, recursively, and only then allocates all n. So a wrong
// length costs little memory, and a right one costs little copying.
func readSlice[T any](d *decoder, n, elementBytes int, read func([]T)) []T {
	chunk := chunkBytes / elementBytes
	var start []T
	if n > chunk {
		start = readSlice(d, n/8, elementBytes, read)
	}
	if d.err != nil {
		return nil
	}
	all := make([]T, n)
	for rest := all[copy(all, start):]; len(rest) > 0 && d.err == nil; rest = rest[min(len(rest), chunk):] {
		read(rest[:min(len(rest), chunk)])
	}
	return all
}
