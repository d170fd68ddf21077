package vfs

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Sync uses fdatasync, which spares a journal commit when only times changed.
func (f osFile) Sync() error {
	for {
		err := unix.Fdatasync(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
		}
	}
}

// Advise drops errors: reads and syncs report whatever a hint runs into.
func (f osFile) Advise(advice Advice, offset, length int64) {
	fd := int(f.Fd())
	switch advice {
	case Random:
		_ = unix.Fadvise(fd, 0, 0, unix.FADV_RANDOM)
	case WillRead:
		_ = unix.Fadvise(fd, offset, length, unix.FADV_WILLNEED)
	case WillSync:
		// Without a WAIT flag this call does not consume a write error.
		_ = unix.SyncFileRange(fd, offset, length, unix.SYNC_FILE_RANGE_WRITE)
	}
}
