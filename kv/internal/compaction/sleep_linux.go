package compaction

import (
	"time"

	"golang.org/x/sys/unix"
)

// sleepBriefly asks the kernel directly, because Go's timers take a millisecond at the least on Linux.
func sleepBriefly(d time.Duration) {
	_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(d))), nil) // a signal only makes it shorter
}
