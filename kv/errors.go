package kv

import (
	"errors"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/kv/internal/commit"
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
	// ErrClosed means that the store, snapshot, transaction or iterator is closed.
	ErrClosed = version.ErrClosed
	// ErrConflict means that a transaction did not commit, because something that it
	// read has been written since it began.
	ErrConflict = commit.ErrConflict
	// ErrCorrupt means that a file is corrupt or missing. See CorruptError.
	ErrCorrupt = corruption.ErrCorrupt
	// ErrLocked means that the store is open for writing elsewhere.
	ErrLocked = vfs.ErrLocked
	// ErrNoSpace means that the disk is too full for a write, which did nothing.
	// Deletes go on for longer than puts, and all writes resume when there is space.
	ErrNoSpace = wal.ErrNoSpace
	// ErrReadOnly means that the store was opened with Options.ReadOnly.
	ErrReadOnly = version.ErrReadOnly
	// ErrStale means that a ReadOnly store with more files than MaxOpenFiles needed one
	// that its writer has since deleted. Refresh puts that right.
	ErrStale = version.ErrStale
	// ErrTooLarge means that a key, value, batch or transaction is over its limit.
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
