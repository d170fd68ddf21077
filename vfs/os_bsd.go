//go:build unix && !linux

package vfs

import (
	"os"
	"syscall"
)

func hasName(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Sys().(*syscall.Stat_t).Nlink > 0
}
