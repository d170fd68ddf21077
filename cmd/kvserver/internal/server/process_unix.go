//go:build unix

package server

import (
	"fmt"
	"math"
	"runtime"

	"golang.org/x/sys/unix"
)

// maxClientsForFileLimit returns how many clients the limit on open files allows. More
// would use up the descriptors that the store needs, and writes would fail.
func maxClientsForFileLimit() int {
	limit := unix.Rlimit{Cur: math.MaxInt32}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // if this fails, only --max-clients applies
	files := int(min(limit.Cur, math.MaxInt32))
	// The store takes up to a quarter. The spare ones are for the runtime, the
	// listener, the event loops, and sockets that are moving to or from a loop.
	spare := 32 + 2*runtime.GOMAXPROCS(0)
	return max(1, files-files/4-maxRejections-spare)
}

func cpuInfo(*conn) []field {
	var usage unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &usage) != nil {
		return nil
	}
	text := func(t unix.Timeval) string { return fmt.Sprintf("%d.%06d", t.Sec, t.Usec) }
	return []field{{"used_cpu_sys", text(usage.Stime)}, {"used_cpu_user", text(usage.Utime)}}
}
