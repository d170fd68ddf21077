package sstable

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/zstd"
)

// Compression says how data blocks are compressed. Every block names its own, so
// a store may change it.
type Compression string

// The kinds of compression.
const (
	Snappy        Compression = "snappy"
	Zstd          Compression = "zstd"
	NoCompression Compression = "none"
)

func (c Compression) String() string { return string(c) }

// MarshalText returns what String does.
func (c Compression) MarshalText() ([]byte, error) { return []byte(c), nil }

// UnmarshalText reads what String returns.
func (c *Compression) UnmarshalText(text []byte) error {
	*c = Compression(text)
	return c.Validate()
}

// Validate reports a compression that is neither known nor empty.
func (c Compression) Validate() error {
	if c == "" || c == Snappy || c == Zstd || c == NoCompression {
		return nil
	}
	return fmt.Errorf("compression %q: want snappy, zstd or none", string(c))
}

const (
	// Zstd finds little to save in blocks as small as BlockBytes.
	zstdBlockBytes = 8 << 10
	// Snappy's best is 64 bytes from 3, so a block that claims more is corrupt.
	maxSnappyExpansion = 22
)

// These options are valid, so neither constructor can fail. Frames have their own checksum.
//
// A channel that is first made in a testing/synctest bubble is fatal to use outside it. So
// the decoder, which has one, is made at the start, and encoders are used as streams, which have none.
var (
	zstdDecoder, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(2*pieceBytes), zstd.WithDecoderConcurrency(0))
	zstdEncoders   = sync.Pool{New: func() any {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithWindowSize(pieceBytes), zstd.WithEncoderConcurrency(1))
		return encoder
	}}
)

func appendZstd(dst, block []byte) []byte {
	encoder, out := zstdEncoders.Get().(*zstd.Encoder), bytes.NewBuffer(dst)
	defer zstdEncoders.Put(encoder)
	encoder.ResetContentSize(out, int64(len(block)))
	_, _ = encoder.Write(block) // only its writer could fail, and a bytes.Buffer does not
	_ = encoder.Close()
	return out.Bytes()
}

// compress returns a block's payload, which may lie in *buf, and the flag that says
// how to read it. The block is compressed only if that saves an eighth.
func (c Compression) compress(block []byte, buf *[]byte) (payload []byte, flag byte) {
	switch c {
	case NoCompression:
		return block, 0
	case Zstd:
		*buf, flag = appendZstd((*buf)[:0], block), zstdFlag
	default:
		*buf, flag = snappy.Encode((*buf)[:cap(*buf)], block), snappyFlag
	}
	if len(*buf) >= len(block)-len(block)/8 {
		return block, 0
	}
	return *buf, flag
}

// appendDecompressed reports false for a payload that is not what its flags say.
func appendDecompressed(dst, payload []byte, flags byte) (_ []byte, ok bool) {
	if flags&zstdFlag != 0 {
		// Its limit on memory would count what dst holds already.
		block, err := zstdDecoder.DecodeAll(payload, dst[len(dst):])
		return append(dst, block...), err == nil
	}
	if flags&snappyFlag == 0 {
		return append(dst, payload...), true
	}
	size, err := snappy.DecodedLen(payload)
	if err != nil || size/maxSnappyExpansion > len(payload) {
		return nil, false
	}
	dst = slices.Grow(dst, size)
	_, err = snappy.Decode(dst[len(dst):][:size], payload)
	return dst[:len(dst)+size], err == nil
}
