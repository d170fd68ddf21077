package tests

import (
	"encoding/binary"
	"path/filepath"
	"strings"
	"testing"

	"github.com/golang/snappy"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/wal"
)

// These change files and keep their checksums good, as a faulty or a newer
// writer would.

const footerBytes = 28

// forgeRecords passes each record of a log or manifest through change.
func forgeRecords(t *testing.T, files image, name string, change func(record string) string) image {
	fsys := files.mount(t)
	log, err := wal.Create(fsys, filepath.Join(storeDir, "forged"))
	must(t, err)
	_, err = wal.Read(fsys, filepath.Join(storeDir, name), func(_ int64, record []byte) error {
		return log.Append([]byte(change(string(record))))
	})
	must(t, err)
	must(t, log.Close())
	return files.with(name, readImage(t, fsys, storeDir)["forged"])
}

// forgeBlocks lets change write to the bytes of each block of a table.
func forgeBlocks(files image, name string, change func(offset int, block []byte)) image {
	table := []byte(files[name])
	for at := 0; at < len(table)-footerBytes; {
		length, n := binary.Uvarint(table[at+5:])
		end := at + 5 + n + int(length)
		change(at, table[at+5+n:end])
		binary.LittleEndian.PutUint32(table[at:], corruption.Checksum(corruption.Seed(0, int64(at)), table[at+4:end]))
		at = end
	}
	return files.with(name, string(table))
}

// forgeText replaces text in a table with other text of the same length.
func forgeText(files image, name, old, replacement string) image {
	return forgeBlocks(files, name, func(_ int, block []byte) {
		copy(block, strings.Replace(string(block), old, replacement, 1))
	})
}

// forgeProperties replaces text in a table's last block, which may be compressed.
func forgeProperties(t *testing.T, files image, name, old, replacement string) image {
	var at int
	var block []byte
	forgeBlocks(files, name, func(offset int, last []byte) { at, block = offset, last })
	table := files[name]
	if table[at+4]&1 != 0 {
		var err error
		block, err = snappy.Decode(nil, block)
		must(t, err)
	}
	text := strings.Replace(string(block), old, replacement, 1)
	frame := string(binary.AppendUvarint([]byte{0, 0, 0, 0, 0x80}, uint64(len(text)))) + text
	return forgeBlocks(files.with(name, table[:at]+frame+table[len(table)-footerBytes:]), name, func(int, []byte) {})
}

// forgeVersion sets the format version in a log's header or a table's footer.
func forgeVersion(files image, name string, version uint32) image {
	data := []byte(files[name])
	header, at := data, 8
	if strings.HasSuffix(name, ".sst") {
		header, at = data[len(data)-footerBytes:], 12
	}
	binary.LittleEndian.PutUint32(header[at:], version)
	binary.LittleEndian.PutUint32(header[16:], corruption.Checksum(0, header[:16]))
	return files.with(name, string(data))
}
