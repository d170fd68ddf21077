package commit

import (
	"runtime"
	"runtime/metrics"
)

// freeLastHugeWrite collects garbage before a write that is a large part of the whole
// heap. Left to itself, Go would keep several flushed ones before it reused their memory.
// Such a write brings the next collection close anyway.
func freeLastHugeWrite(size int64) {
	const hugeBytes = 64 << 20
	if size < hugeBytes {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	if uint64(size) >= live[0].Value.Uint64()/8 {
		runtime.GC()
	}
}
