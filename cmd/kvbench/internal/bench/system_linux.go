package bench

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/siftkv/siftkv/vfs"
)

// readKernelCounts makes exactly one read call.
func readKernelCounts() *kernelCounts {
	f, err := os.Open("/proc/self/io")
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	text := make([]byte, 512)
	n, err := f.Read(text)
	if err != nil {
		return nil
	}
	k := kernelCounts{textBytes: int64(n)}
	var other int64
	_, err = fmt.Sscanf(string(text[:n]), "rchar: %d\nwchar: %d\nsyscr: %d\nsyscw: %d\nread_bytes: %d",
		&k.ReadBytes, &other, &k.ReadCalls, &other, &k.DeviceBytes)
	if err != nil || k.ReadCalls == 0 { // some sandboxes show only zeros
		return nil
	}
	return &k
}

// checkDisk refuses a run if the file system of dir has no room for need bytes,
// or has no device for --cold.
func checkDisk(dir string, c *config, need int64) error {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return &os.PathError{Op: "statfs", Path: dir, Err: err}
	}
	parent, _ := filepath.Split(dir)
	if kind := uint32(fs.Type); c.Cold && (kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC) {
		if c.DB != "" {
			return fmt.Errorf("--cold needs a device, but %s is in memory", dir)
		}
		return fmt.Errorf("--cold needs a device, but %s is in memory; name a place on a disk with --dir", parent)
	}
	free := int64(fs.Bavail * uint64(fs.Bsize))
	if fs.Blocks > 0 && need > free { // a file system without a limit reports no blocks
		return fmt.Errorf("the data is %s, but %s has %s free; store less or use --dir", byteSize(need), parent, byteSize(free))
	}
	return nil
}

// coldFS is fsys, which has real files, except that it keeps those it opens out
// of the page cache. Evicting them just once is not enough: the small levels
// would be back within a few thousand lookups.
func coldFS(fsys vfs.FS) vfs.FS { return evictingFS{fsys} }

type evictingFS struct{ vfs.FS }

func (e evictingFS) Open(name string) (vfs.File, error) {
	file, err := e.FS.Open(name)
	if err != nil {
		return nil, err
	}
	f := evictingFile{file, int(file.(interface{ Fd() uintptr }).Fd())}
	f.evict(0, 0) // the whole file
	return f, nil
}

type evictingFile struct {
	vfs.File
	fd int
}

func (f evictingFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	// The kernel drops only pages that the range covers in full.
	mask := int64(os.Getpagesize() - 1)
	start := offset &^ mask
	end := (offset + int64(n) + mask) &^ mask
	f.evict(start, end-start)
	return n, err
}

// evict ignores errors, because the kernel's count of device bytes shows whether it worked.
func (f evictingFile) evict(offset, length int64) {
	_ = unix.Fadvise(f.fd, offset, length, unix.FADV_DONTNEED)
}
