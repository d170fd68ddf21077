//go:build unix

package server

import (
	"math"
	"runtime"

	"golang.org/x/sys/unix"
)

// clientRoom returns how many clients the limit on open files allows. More
// would take the descriptors for the store's next files, and writes would fail.
func maxClientsForFileLimit() int {
	limit := unix.Rlimit{Cur: math.MaxInt32}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // if it fails, --max-clients stands
	files := int(min(limit.Cur, math.MaxInt32))
	// The store takes up to a quarter. The spare ones are for the runtime, the
	// listener, the loops, and sockets on their way to or from a loop.
	spare := 32 + 2*runtime.GOMAXPROCS(0)
	return max(1, files-files/4-maxRejections-spare)
}
