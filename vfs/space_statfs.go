//go:build linux || darwin || freebsd

package vfs

import "golang.org/x/sys/unix"

func (d *osDir) freeBytes() (int64, bool) {
	var s unix.Statfs_t
	err := control(d.file, "statfs", d.file.Name(), func(fd int) error { return unix.Fstatfs(fd, &s) })
	// Some FUSE file systems, and ramfs, say that they have no blocks at all.
	return int64(min(float64(s.Bavail)*float64(s.Bsize), 1<<60)), err == nil && s.Blocks > 0
}
