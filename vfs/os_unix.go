//go:build unix

package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

var (
	openPath   = os.OpenFile
	fullErrors = []error{syscall.ENOSPC, syscall.EDQUOT}
)

// DescriptorLimit returns how many files the process may have open.
func DescriptorLimit() int {
	limit := unix.Rlimit{Cur: 256}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // if it fails, the lowest usual limit stands
	return int(min(limit.Cur, 1<<20))
}

// control makes a system call on f's descriptor, again if a signal interrupts it.
func control(f *os.File, op, path string, call func(fd int) error) error {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	closed := conn.Control(func(fd uintptr) {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = call(int(fd))
		}
	})
	if err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return closed
}

// open follows symbolic links out of the directory, which os.Root refuses to do.
func (d *osDir) open(name string, flag int) (f *os.File, err error) {
	err = control(d.file, "open", name, func(dir int) error {
		fd, err := unix.Openat(dir, filepath.Base(name), flag|unix.O_CLOEXEC, 0)
		f = os.NewFile(uintptr(fd), name)
		return err
	})
	return f, err
}

func (d *osDir) linkFrom(from *osDir, name string) error {
	return control(from.file, "link", name, func(source int) error {
		return control(d.file, "link", name, func(target int) error {
			return unix.Linkat(source, name, target, name, unix.AT_SYMLINK_FOLLOW)
		})
	})
}

func copyPermissions(f *os.File, model fs.FileInfo) error {
	owner := model.Sys().(*syscall.Stat_t)
	mode := model.Mode().Perm() | fileMode
	// Only root may give a file away, and only a group's members may choose it.
	if f.Chown(int(owner.Uid), int(owner.Gid)) != nil && f.Chown(-1, int(owner.Gid)) != nil {
		mode &^= 0o070 // these rights were meant for another group
	}
	if info, err := f.Stat(); err != nil || info.Mode().Perm() == mode {
		return err // where all files have one mode, as on FAT, chmod would fail
	}
	return f.Chmod(mode)
}

// Lock locks the directory as well as the file, so that deleting the file frees nothing.
func (d *osDir) Lock(name string, shared bool) (io.Closer, error) {
	dir, err := d.root.Open(".")
	if err != nil {
		return nil, err
	}
	how, flag := unix.LOCK_EX, os.O_RDWR
	if shared {
		how, flag = unix.LOCK_SH, os.O_RDONLY
	}
	// Some network file systems cannot lock a directory. The file must do there.
	if err := flock(dir, name, how); errors.Is(err, ErrLocked) {
		return nil, errors.Join(err, dir.Close())
	}
	held := lockedFiles{dir}
	f, err := d.open(name, flag)
	if errors.Is(err, fs.ErrNotExist) {
		if shared {
			return held, nil
		}
		f, err = d.create(name)
	}
	if err == nil {
		held = append(held, f)
		err = flock(f, name, how)
	}
	if err != nil {
		return nil, errors.Join(err, held.Close())
	}
	return held, nil
}

type lockedFiles []*os.File

func (files lockedFiles) Close() (err error) {
	for _, f := range files {
		// Closing alone is not enough while a child that is starting shares the descriptor.
		_ = flock(f, f.Name(), unix.LOCK_UN)
		err = errors.Join(err, f.Close())
	}
	return err
}

func flock(f *os.File, name string, how int) error {
	return control(f, "lock", name, func(fd int) error {
		if err := unix.Flock(fd, how|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return err
		}
		return ErrLocked
	})
}
