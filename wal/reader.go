package wal

import (
	"errors"
	"fmt"
	"math"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/vfs"
)

// End describes where a log's records stop.
type End struct {
	Offset int64 // just past the last intact record
	Torn   bool  // whether other bytes follow
	salt   uint32
}

// Read calls visit with each record of the log, in order, and stops at its
// first error. A torn end is normal; damage to what had been synced is a
// *corruption.Error.
func Read(fsys vfs.FS, name string, visit func(offset int64, payload []byte) error) (End, error) {
	data, err := readFile(fsys, name)
	if err != nil {
		return End{}, err
	}
	salt, err := parseFileHeader(name, data)
	if err != nil {
		return End{}, err
	}
	end := HeaderBytes
	for {
		payload, _, ok := parseRecord(data, salt, end)
		if !ok {
			break
		}
		if err := visit(int64(end), payload); err != nil {
			return End{}, err
		}
		end += recordBytes + len(payload)
	}
	for offset := end + 1; offset < len(data); offset++ {
		payload, synced, ok := parseRecord(data, salt, offset)
		if ok && synced > int64(end) {
			return End{}, corruption.At(name, int64(end), "bad record, in a log that was synced up to offset %d", synced)
		}
		if ok {
			offset += recordBytes + len(payload) - 1
		}
	}
	return End{Offset: int64(end), Torn: end < len(data), salt: salt}, nil
}

// readFile reads a whole log. That is no larger than the memtable it fills.
func readFile(fsys vfs.FS, name string) (data []byte, err error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	if size > min(math.MaxInt, math.MaxUint32) {
		return nil, corruption.At(name, 0, "a log cannot be %d bytes long", size)
	}
	data = make([]byte, size)
	if n, err := f.ReadAt(data, 0); n < len(data) {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return data, nil
}
