package sstable

import (
	"encoding/binary"
	"slices"

	"github.com/siftkv/siftkv/internal/corruption"
)

// Every block is stored in a frame:
//
//	checksum (4) | flags (1) | payload length (uvarint) | payload
//
// A frame gives its own length and role so that the data can still be found if
// the index is lost.
const (
	snappyFlag = 0x01
	zstdFlag   = 0x02
	keyFlag    = 0x20 // the key of a large value
	valueFlag  = 0x40 // a piece of a large value
	metaFlag   = 0x80 // not data

	knownFlags = snappyFlag | zstdFlag | keyFlag | valueFlag | metaFlag
)

// appendFrame frames a payload that will lie at offset.
func appendFrame(dst, payload []byte, flags byte, offset int64) []byte {
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0, flags)
	dst = append(binary.AppendUvarint(dst, uint64(len(payload))), payload...)
	le.PutUint32(dst[start:], corruption.Checksum(corruption.Seed(0, offset), dst[start+4:]))
	return dst
}

// frameLength returns the length of the frame that data would start, or 0 if it
// cannot start one.
func frameLength(data []byte) int64 {
	if len(data) < 6 {
		return 0
	}
	payload, n := binary.Uvarint(data[5:])
	if n <= 0 || payload > maxFrameBytes {
		return 0
	}
	return int64(5+n) + int64(payload)
}

// checkFrame returns a frame's payload, as it is stored, and its flags.
func checkFrame(name string, offset int64, frame []byte) (payload []byte, flags byte, err error) {
	switch {
	case len(frame) < 6 || le.Uint32(frame) != corruption.Checksum(corruption.Seed(0, offset), frame[4:]):
		return nil, 0, corruption.At(name, offset, "block checksum mismatch")
	case frameLength(frame) != int64(len(frame)):
		return nil, 0, corruption.At(name, offset, "block has the wrong length")
	case frame[4]&^knownFlags != 0:
		return nil, 0, corruption.Unsupported(name, "the block at offset %d has the flags %#x", offset, frame[4])
	}
	_, n := binary.Uvarint(frame[5:])
	return frame[5+n:], frame[4], nil
}

// unframe checks a frame and returns its block, which lies in frame or in *buf.
func unframe(name string, offset int64, frame []byte, buf *[]byte) ([]byte, error) {
	payload, flags, err := checkFrame(name, offset, frame)
	if err != nil || flags&(snappyFlag|zstdFlag) == 0 {
		return payload, err
	}
	block, ok := appendDecompressed((*buf)[:0], payload, flags)
	if !ok {
		return nil, corruption.At(name, offset, "block does not decompress")
	}
	*buf = block
	return block, nil
}

// resize returns a buffer of that length, whatever its contents.
func resize(buf []byte, length int) []byte { return slices.Grow(buf[:0], length)[:length] }
