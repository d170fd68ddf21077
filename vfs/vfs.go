// Package vfs is the small interface behind all of Sift's file access. OS is
// the real file system and NewMem makes one in memory. Wrap either to count
// reads or to inject faults.
package vfs

import (
	"errors"
	"io"
	"slices"
)

// ErrLocked means that another holder has a conflicting lock.
var ErrLocked = errors.New("store is locked: it is open elsewhere")

// IsFull reports whether err says that the disk, or the user's quota, is full.
func IsFull(err error) bool {
	return err != nil && slices.ContainsFunc(fullErrors, func(full error) bool { return errors.Is(err, full) })
}

// FS is a file system that is safe for concurrent use. Its errors match
// fs.ErrNotExist and fs.ErrExist where those apply. A change to a directory is
// durable only after SyncDir. Sift never renames or removes a file that it has
// open, because Windows can forbid it.
type FS interface {
	// Create makes a new file for reading and writing. It fails if name exists.
	Create(name string) (File, error)
	// Open opens a file for reading.
	Open(name string) (File, error)
	// OpenWrite opens an existing file for reading and writing.
	OpenWrite(name string) (File, error)
	// Remove deletes a file or an empty directory.
	Remove(name string) error
	// Rename atomically moves a file, replacing newName if it exists.
	Rename(oldName, newName string) error
	// Link gives a file a second name.
	Link(oldName, newName string) error
	// Mkdir makes a directory whose parent exists.
	Mkdir(dir string) error
	// List returns the sorted names in a directory, without their path.
	List(dir string) ([]string, error)
	// SyncDir makes the directory's entries durable.
	SyncDir(dir string) error
	// Lock locks a file, or fails at once with ErrLocked. An exclusive lock
	// creates the file if need be; a shared one changes nothing.
	Lock(name string, shared bool) (io.Closer, error)
}

// File is an open file that is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Size returns the file's length in bytes.
	Size() (int64, error)
	// Truncate sets the file's length.
	Truncate(size int64) error
	// Sync makes the file's bytes and length durable.
	Sync() error
	// Advise passes on a hint about a range of the file. It may do nothing.
	Advise(advice Advice, offset, length int64)
}

// Advice is a hint that affects speed only.
type Advice int

const (
	// Random asks for no read-ahead on this file. The range is ignored.
	Random Advice = iota
	// WillRead asks to start fetching the range.
	WillRead
	// WillSync asks to start writing the range out, so that a Sync ends sooner.
	WillSync
)
