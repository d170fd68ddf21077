// Package cpu asks the processor to load memory that will be needed soon.
//
// A lookup in a large store spends most of its time waiting for main memory,
// once for each pointer that it follows. Fetching what may come next alongside
// what is needed now makes those waits overlap. It never changes a result.
//
// A prefetch holds up the instructions behind it until its address is translated. So
// many of them overlap best in a loop that does nothing else.
package cpu

// Prefetch starts loading s into the processor's cache. It should be at most a
// few kilobytes.
func Prefetch[T any](s []T) { prefetchSlice(s) }
