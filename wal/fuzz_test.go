package wal

import (
	"bytes"
	"testing"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/internal/fuzzing"
	"github.com/siftkv/siftkv/vfs"
)

// FuzzRead reads any bytes as a log, after it has mended the checksums of the
// headers that the bits of mend pick.
func FuzzRead(f *testing.F) {
	log := appendFileHeader(nil, 7)
	for _, payload := range []string{"first", "", "third"} {
		header := make([]byte, recordHeaderBytes)
		putRecordHeader(header, 7, int64(len(log)), int64(len(log)), [][]byte{[]byte(payload)})
		log = append(append(log, header...), payload...)
	}
	f.Add(log, uint8(0))
	f.Add(log[:len(log)-1], uint8(0xff))
	lying := bytes.Clone(log)
	le.PutUint32(lying[HeaderBytes+4:], 0xffffffff)
	f.Add(lying, uint8(0xff))

	f.Fuzz(func(t *testing.T, data []byte, mend uint8) {
		defer fuzzing.LimitAllocation(t, len(data))()
		data = mendChecksums(bytes.Clone(data), mend)
		fsys := vfs.NewMem()
		file, err := fsys.Create("log")
		fuzzing.Must(t, err)
		_, err = file.WriteAt(data, 0)
		fuzzing.Must(t, err)

		next := int64(HeaderBytes)
		end, err := Read(fsys, "log", func(offset int64, payload []byte) error {
			if offset != next || !bytes.HasPrefix(data[offset+recordHeaderBytes:], payload) {
				t.Fatalf("got the record %q at offset %d, want the one at %d", payload, offset, next)
			}
			next += recordHeaderBytes + int64(len(payload))
			return nil
		})
		if !fuzzing.Refused(t, err) && (end.Offset != next || end.Length != int64(len(data))) {
			t.Fatalf("the records end at %d of %d bytes, but Read says %+v", next, len(data), end)
		}
	})
}

func mendChecksums(data []byte, mend uint8) []byte {
	if len(data) < HeaderBytes {
		return data
	}
	if mend&1 != 0 {
		le.PutUint32(data[16:], corruption.Checksum(0, data[:16]))
	}
	for offset := HeaderBytes; offset+recordHeaderBytes <= len(data); {
		header, rest := data[offset:offset+recordHeaderBytes], data[offset+recordHeaderBytes:]
		payload := rest[:min(le.Uint32(header[4:]), uint32(len(rest)))]
		if mend >>= 1; mend&1 != 0 {
			seed := corruption.Seed(le.Uint32(data[12:]), int64(offset))
			le.PutUint32(header[16:], corruption.Checksum(seed, payload))
			le.PutUint32(header, corruption.Checksum(seed, header[4:]))
		}
		offset += recordHeaderBytes + len(payload)
	}
	return data
}
