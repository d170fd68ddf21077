package kv

import (
	"errors"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/kv/internal/filepool"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// Errors to test for with errors.Is. A store written by a newer Sift gives one
// that matches errors.ErrUnsupported.
var (
	// ErrNotFound means that the key has no value. It is never wrapped.
	ErrNotFound = errors.New("key not found")
	// ErrClosed means that the store, snapshot or iterator is closed.
	ErrClosed = version.ErrClosed
	// ErrCorrupt means that a file is corrupt or missing. See CorruptError.
	ErrCorrupt = corruption.ErrCorrupt
	// ErrLocked means that the store is open elsewhere.
	ErrLocked = vfs.ErrLocked
	// ErrNoSpace means that the disk is too full for a write, which did nothing.
	// Deletes go on for longer than puts, and all writes resume when there is space.
	ErrNoSpace = wal.ErrNoSpace
	// ErrReadOnly means that the store was opened with Options.ReadOnly.
	ErrReadOnly = version.ErrReadOnly
	// ErrTooLarge means that a key, value or batch is over its limit.
	ErrTooLarge = errors.New("too large")
)

// CorruptError is the type of every error that matches ErrCorrupt. Its fields
// are File, Offset and Reason.
type CorruptError = corruption.Error

// closedOr explains an error from an acquired version, whose files only Close retires.
func closedOr(err error) error {
	if errors.Is(err, filepool.ErrRetired) {
		return ErrClosed
	}
	return err
}
