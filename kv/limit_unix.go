//go:build unix

package kv

import "golang.org/x/sys/unix"

func descriptorLimit() int {
	limit := unix.Rlimit{Cur: 256}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // if it fails, the lowest usual limit stands
	return int(min(limit.Cur, 1<<20))
}
