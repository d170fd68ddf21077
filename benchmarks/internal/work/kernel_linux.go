package work

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// kernelCounts is the kernel's account of this process's reads and writes.
type kernelCounts struct{ readCalls, readBytes, deviceBytes, writtenBytes int64 }

func readKernelCounts() (c kernelCounts, err error) {
	text, err := os.ReadFile("/proc/self/io")
	if err != nil {
		return c, err
	}
	var other int64
	_, err = fmt.Sscanf(string(text), "rchar: %d\nwchar: %d\nsyscr: %d\nsyscw: %d\nread_bytes: %d",
		&c.readBytes, &c.writtenBytes, &c.readCalls, &other, &c.deviceBytes)
	return c, err
}

// peakMemory returns how far the resident memory of the process rose while f ran.
func peakMemory(f func() error) (int64, error) {
	debug.FreeOSMemory()
	const resetPeak = "5"
	if err := os.WriteFile("/proc/self/clear_refs", []byte(resetPeak), 0); err != nil {
		return 0, err
	}
	before, err := readPeakResident()
	if err != nil {
		return 0, err
	}
	if err := f(); err != nil {
		return 0, err
	}
	after, err := readPeakResident()
	return after - before, err
}

func readPeakResident() (int64, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	_, field, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	_, err = fmt.Sscan(field, &kib)
	return kib << 10, err
}

// dropPageCache evicts the files in dir, and no others, from the page cache.
func dropPageCache(dir string) error {
	if err := unmapPages(dir); err != nil {
		return err
	}
	return eachFile(dir, func(f *os.File) error {
		if err := f.Sync(); err != nil { // dirty pages would stay
			return err
		}
		return unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED)
	})
}

// unmapPages lets go of the pages that this process has mapped from files in
// dir, as Badger and bbolt do, because fadvise passes over a mapped page. The
// mappings stay valid.
func unmapPages(dir string) error {
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(maps)) {
		if !strings.Contains(line, " "+dir+"/") {
			continue
		}
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err != nil {
			return err
		}
		if _, _, errno := unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED); errno != 0 {
			return os.NewSyscallError("madvise", errno)
		}
	}
	return nil
}

// fillPageCache reads the files in dir.
func fillPageCache(dir string) error {
	return eachFile(dir, func(f *os.File) error {
		var stat unix.Stat_t
		if err := unix.Fstat(int(f.Fd()), &stat); err != nil {
			return err
		}
		// Badger's open value log ends in gigabytes of holes.
		const statBlockSize = 512
		_, err := io.Copy(io.Discard, io.LimitReader(f, stat.Blocks*statBlockSize))
		return err
	})
}

// eachFile opens the files in dir in turn, skipping any that an open store deletes meanwhile.
func eachFile(dir string, visit func(*os.File) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		f, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		return errors.Join(visit(f), f.Close())
	})
}
