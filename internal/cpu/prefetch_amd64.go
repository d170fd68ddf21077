//go:build !purego

package cpu

import "unsafe"

func prefetchSlice[T any](s []T) {
	prefetch(unsafe.Pointer(unsafe.SliceData(s)), uintptr(len(s))*unsafe.Sizeof(s[0]))
}

//go:noescape
func prefetch(start unsafe.Pointer, bytes uintptr)
