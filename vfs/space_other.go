//go:build unix && !(linux || darwin || freebsd)

package vfs

func (*osDir) freeBytes() (int64, bool) { return 0, false }
