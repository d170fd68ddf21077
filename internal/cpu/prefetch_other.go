//go:build !amd64 || purego

package cpu

func prefetchSlice[T any]([]T) {}
