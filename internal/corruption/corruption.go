// Package corruption holds the checksum that guards every file, and the errors for
// a file that cannot be trusted or understood.
package corruption

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// ErrCorrupt matches every *Error.
var ErrCorrupt = errors.New("store is corrupt")

// Error says where a file is corrupt.
type Error struct {
	File   string
	Offset int64
	Reason string
}

// At returns an *Error.
func At(file string, offset int64, format string, args ...any) error {
	return &Error{File: file, Offset: offset, Reason: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	return fmt.Sprintf("%v: %s at offset %d: %s", ErrCorrupt, e.File, e.Offset, e.Reason)
}

// Unwrap returns ErrCorrupt.
func (e *Error) Unwrap() error { return ErrCorrupt }

// Unsupported reports something in an intact file that this version of Sift
// does not know. It matches errors.ErrUnsupported.
func Unsupported(file, format string, args ...any) error {
	return fmt.Errorf("%s needs a newer Sift: %s: %w", file, fmt.Sprintf(format, args...), errors.ErrUnsupported)
}

// ParseJSON decodes a record into a struct that has its "requires" field, a list of
// features, at *requires. It refuses a record that requires any but the known
// ones. Other fields that it does not know are ignored.
func ParseJSON(file string, offset int64, record []byte, into any, requires *[]string, known ...string) error {
	err := json.Unmarshal(record, into)
	if err != nil {
		// The rest of a newer record may not parse, so look at its features alone.
		_ = json.Unmarshal(record, &struct{ Requires *[]string }{requires}) // if that fails too, err stands
	}
	unknown := slices.DeleteFunc(slices.Clone(*requires), func(name string) bool { return slices.Contains(known, name) })
	switch {
	case len(unknown) > 0:
		return Unsupported(file, "it requires the features %q", unknown)
	case err != nil:
		return At(file, offset, "malformed record: %v", err)
	}
	return nil
}

// CheckVersion judges a header or footer by its format version and by whether
// its checksum held.
func CheckVersion(file string, offset int64, found, known uint32, intact bool) error {
	const mismatch = "it has format version %d and this Sift reads version %d"
	switch {
	case found != known && intact:
		return Unsupported(file, mismatch, found, known)
	case found != known:
		return At(file, offset, "checksum mismatch; "+mismatch, found, known)
	case !intact:
		return At(file, offset, "checksum mismatch")
	}
	return nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum extends the CRC-32C sum with data. Starting from a sum that depends
// on the data's place makes good bytes in the wrong place fail too.
func Checksum(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, castagnoli, data)
}

// Seed returns the starting sum for data at offset in a file with this salt.
func Seed(salt uint32, offset int64) uint32 {
	return salt ^ uint32(offset) ^ uint32(offset>>32)
}
