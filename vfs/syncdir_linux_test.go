package vfs

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// A pipe refuses fsync just as a directory of a squashfs image does.
func TestSyncDirWhereThereIsNoSuchCall(t *testing.T) {
	name := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(name, 0o600); err != nil {
		t.Skip(err)
	}
	writer, err := os.OpenFile(name, os.O_RDWR, 0) // or opening it to read would block
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = writer.Close() }()
	if err := OS.SyncDir(name); err != nil {
		t.Fatal(err)
	}
}
