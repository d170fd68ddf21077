package sstable

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"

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

	// Snappy's best is 64 bytes from 3, so a larger claim is a lie.
	maxExpansion = 22
)

// framer frames blocks, reusing one buffer for compression. Package s2 writes
// plain Snappy, and does it sooner and smaller than the reference package.
type framer struct{ compressed []byte }

// appendFrame frames a block that will stand at offset. It is compressed only
// if that saves an eighth.
func (f *framer) appendFrame(dst, block []byte, flags byte, offset int64) []byte {
	f.compressed = s2.EncodeSnappy(f.compressed[:cap(f.compressed)], block)
	if len(f.compressed) < len(block)-len(block)/8 {
		block, flags = f.compressed, flags|snappyFlag
	}
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0, flags)
	dst = append(binary.AppendUvarint(dst, uint64(len(block))), block...)
	le.PutUint32(dst[start:], corruption.Checksum(corruption.Place(0, offset), dst[start+4:]))
	return dst
}

// unframe checks a frame and returns its block, which lies in frame or in *buf.
func unframe(name string, offset int64, frame []byte, buf *[]byte) ([]byte, error) {
	if len(frame) < 6 || le.Uint32(frame) != corruption.Checksum(corruption.Place(0, offset), frame[4:]) {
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
	size, err := s2.DecodedLen(payload)
	if err == nil && size/maxExpansion <= len(payload) {
		if *buf, err = s2.Decode(resize(*buf, size), payload); err == nil {
			return *buf, nil
		}
	}
	return nil, corruption.At(name, offset, "block does not decompress")
}

// resize returns a buffer of that length, whatever its contents.
func resize(buf []byte, length int) []byte { return slices.Grow(buf[:0], length)[:length] }
