//go:build !linux

package vfs

func (osFile) Advise(Advice, int64, int64) {}
