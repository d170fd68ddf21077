package sstable

import (
	"encoding/binary"
	"slices"

	"github.com/golang/snappy"

	"github.com/siftkv/siftkv/internal/corruption"
)

// Every block is stored in a frame:
//
//	checksum (4) | flags (1) | payload length (uvarint) | payload
//
// A frame gives its own length and role so that the data blocks can still be
// found if the index is lost.
const (
	snappyFlag = 0x01
	metaFlag   = 0x80 // not a data block

	// Snappy's best is 64 bytes from 3, so a block that claims more is corrupt.
	maxExpansion = 22
)

// appendFrame frames a block that will lie at offset. It is compressed, by way
// of *buf, only if that saves an eighth.
func appendFrame(dst, block []byte, flags byte, offset int64, buf *[]byte) []byte {
	*buf = snappy.Encode((*buf)[:cap(*buf)], block)
	if len(*buf) < len(block)-len(block)/8 {
		block = *buf
		flags |= snappyFlag
	}
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0, flags)
	dst = append(binary.AppendUvarint(dst, uint64(len(block))), block...)
	le.PutUint32(dst[start:], corruption.Checksum(corruption.Seed(0, offset), dst[start+4:]))
	return dst
}

// unframe checks a frame and returns its block, which lies in frame or in *buf.
func unframe(name string, offset int64, frame []byte, buf *[]byte) ([]byte, error) {
	if len(frame) < 6 || le.Uint32(frame) != corruption.Checksum(corruption.Seed(0, offset), frame[4:]) {
		return nil, corruption.At(name, offset, "block checksum mismatch")
	}
	flags := frame[4]
	length, n := binary.Uvarint(frame[5:])
	if n <= 0 || length != uint64(len(frame)-5-n) {
		return nil, corruption.At(name, offset, "block has the wrong length")
	}
	if flags&^(snappyFlag|metaFlag) != 0 {
		return nil, corruption.Unsupported(name, "the block at offset %d has the flags %#x", offset, flags)
	}
	payload := frame[5+n:]
	if flags&snappyFlag == 0 {
		return payload, nil
	}
	size, err := snappy.DecodedLen(payload)
	if err == nil && size/maxExpansion <= len(payload) {
		*buf, err = snappy.Decode(resize(*buf, size), payload)
		if err == nil {
			return *buf, nil
		}
	}
	return nil, corruption.At(name, offset, "block does not decompress")
}

// resize returns a buffer of that length, whatever its contents.
func resize(buf []byte, length int) []byte { return slices.Grow(buf[:0], length)[:length] }
