// Package wal is a write-ahead log: an append-only file of checksummed records.
// The store keeps its writes in one, and its manifest in another.
//
// After a power cut any unsynced page may be missing, so a bad record followed
// by a good one proves nothing. Instead each record says how much of the log
// had been synced when it was written. A bad record is corruption if a later record
// says that it had been synced, and otherwise it is the torn end of the log.
package wal

import (
	"encoding/binary"

	"github.com/siftkv/siftkv/internal/corruption"
)

// HeaderBytes is the size of a log with no records.
const HeaderBytes = 20

const (
	magic             = "SIFT-LOG"
	version           = 1
	recordHeaderBytes = 20
)

var le = binary.LittleEndian

func appendFileHeader(dst []byte, salt uint32) []byte {
	dst = le.AppendUint32(le.AppendUint32(append(dst, magic...), version), salt)
	return le.AppendUint32(dst, corruption.Checksum(0, dst))
}

func parseFileHeader(name string, data []byte) (salt uint32, err error) {
	if len(data) < HeaderBytes || string(data[:len(magic)]) != magic {
		return 0, corruption.At(name, 0, "no log header")
	}
	intact := le.Uint32(data[16:]) == corruption.Checksum(0, data[:16])
	return le.Uint32(data[12:]), corruption.CheckVersion(name, 0, le.Uint32(data[8:]), version, intact)
}

// putRecordHeader fills in the header of a record that will stand at offset.
// The checksums start from the file's salt and the offset, so that a record
// left on the disk by another log, or stored inside a value, never passes.
func putRecordHeader(header []byte, salt uint32, offset, synced int64, parts [][]byte) (payloadBytes int64) {
	seed := corruption.Seed(salt, offset)
	sum := seed
	for _, part := range parts {
		payloadBytes += int64(len(part))
		sum = corruption.Checksum(sum, part)
	}
	le.PutUint32(header[4:], uint32(payloadBytes))
	le.PutUint64(header[8:], uint64(synced))
	le.PutUint32(header[16:], sum)
	le.PutUint32(header, corruption.Checksum(seed, header[4:recordHeaderBytes]))
	return payloadBytes
}

// parseRecord returns the record that data starts with, if it is an intact one for that offset.
func parseRecord(data []byte, salt uint32, offset int64) (payload []byte, synced int64, ok bool) {
	if len(data) < recordHeaderBytes {
		return nil, 0, false
	}
	header, rest := data[:recordHeaderBytes], data[recordHeaderBytes:]
	length, synced := le.Uint32(header[4:]), int64(le.Uint64(header[8:]))
	if synced < HeaderBytes || synced > offset || int64(length) > int64(len(rest)) {
		return nil, 0, false
	}
	seed := corruption.Seed(salt, offset)
	ok = le.Uint32(header) == corruption.Checksum(seed, header[4:]) &&
		le.Uint32(header[16:]) == corruption.Checksum(seed, rest[:length])
	return rest[:length], synced, ok
}
