package bench

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// makeTempDir makes a directory for the store inside parent, or inside the
// system's temporary directory if parent is "". remove deletes only what was
// made here.
func makeTempDir(parent string) (dir string, remove func() error, err error) {
	removeParent := func() {}
	if parent != "" {
		if err = os.Mkdir(parent, 0o700); err == nil {
			// This fails, as it should, if someone has put a file there since.
			removeParent = func() { _ = os.Remove(parent) }
		} else if errors.Is(err, fs.ErrExist) {
			err = checkEmpty(parent)
		}
		if err != nil {
			return "", nil, fmt.Errorf("--dir: %w", err)
		}
	}
	if dir, err = os.MkdirTemp(parent, "kvbench-"); err != nil {
		removeParent()
		return "", nil, fmt.Errorf("no place for the store (choose one with --dir): %w", err)
	}
	return dir, func() error {
		defer removeParent()
		return os.RemoveAll(dir)
	}, nil
}

func checkEmpty(dir string) error {
	if info, err := os.Stat(dir); err != nil {
		return err
	} else if !info.IsDir() {
		return fmt.Errorf("%s is not a directory", dir)
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if _, err = f.Readdirnames(1); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	return fmt.Errorf("%s is not empty; name a new or empty directory", dir)
}
