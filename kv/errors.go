package kv

import (
	"errors"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/vfs"
)

// Errors to test for with errors.Is. A store written by a newer Sift gives one
// that matches errors.ErrUnsupported.
var (
	// ErrNotFound means that the key has no value. It is never wrapped.
	ErrNotFound = errors.New("key not found")
	// ErrClosed means that the store, snapshot or iterator is closed.
	ErrClosed = errors.New("store, snapshot or iterator is closed")
	// ErrCorrupt means that a file is damaged or missing. See CorruptError.
	ErrCorrupt = corruption.ErrCorrupt
	// ErrLocked means that the store is open elsewhere.
	ErrLocked = vfs.ErrLocked
	// ErrReadOnly means that the store was opened with Options.ReadOnly.
	ErrReadOnly = errors.New("store is read-only")
	// ErrTooLarge means that a key, value or batch is over its limit.
	ErrTooLarge = errors.New("too large")
)

// CorruptError is the type of every error that matches ErrCorrupt. Its fields
// are File, Offset and Reason.
type CorruptError = corruption.Error

type failedError struct{ cause error }

func (e *failedError) Error() string {
	return "store takes no writes until it is reopened: " + e.cause.Error()
}

func (e *failedError) Unwrap() error { return e.cause }
