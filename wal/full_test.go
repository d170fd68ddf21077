package wal_test

import (
	"bytes"
	"errors"
	"syscall"
	"testing"

	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// onePage is a file system whose files have room for 4 KiB, though they can be longer.
type onePage struct{ vfs.FS }

type onePageFile struct{ vfs.File }

func (fsys onePage) Create(name string) (vfs.File, error) {
	f, err := fsys.FS.Create(name)
	return onePageFile{f}, err
}

func (f onePageFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(p[:max(0, min(len(p), 4096-int(offset)))], offset)
	if err == nil && n < len(p) {
		err = syscall.ENOSPC
	}
	return n, err
}

func TestAppendToAFullDiskSaysWhatReadWillFind(t *testing.T) {
	if !vfs.IsFull(syscall.ENOSPC) {
		t.Skip("this system has another error for a full disk")
	}
	for _, fill := range []byte{0, 1} {
		fsys := onePage{vfs.NewMem()}
		w, err := wal.Create(fsys, "log")
		if err != nil {
			t.Fatal(err)
		}
		appendErr, records := w.Append(bytes.Repeat([]byte{fill}, 20_000)), 0
		_, err = wal.Read(fsys, "log", func(int64, []byte) error { records++; return nil })
		if err != nil || (appendErr == nil) != (records == 1) || errors.Is(appendErr, wal.ErrNoSpace) != (fill == 1) {
			t.Errorf("Append of %ds gave %v, and Read found %d records (%v)", fill, appendErr, records, err)
		}
	}
}
