package vfs

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncData uses fdatasync, which spares a journal commit when only times changed.
func syncData(f *os.File) error { return control(f, "sync", f.Name(), unix.Fdatasync) }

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

// hasName asks for the link count alone. Once a file's times have been asked for, the
// next write updates them, and the next sync has to write the inode too.
func hasName(f *os.File) bool {
	var s unix.Statx_t
	err := control(f, "statx", f.Name(), func(fd int) error { return unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_NLINK, &s) })
	return err == nil && s.Nlink > 0
}
