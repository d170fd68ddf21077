//go:build !linux

package vfs

import "os"

func syncData(f *os.File) error { return f.Sync() }

func (osFile) Advise(Advice, int64, int64) {}
