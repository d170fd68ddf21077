package bench

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/siftkv/siftkv/vfs"
)

// makeTempDir makes a directory for the store inside parent, or inside the
// system's temporary directory if parent is "". remove deletes only what was
// made here.
func makeTempDir(parent string) (dir string, remove func() error, err error) {
	removeParent := func() {}
	if parent != "" {
		err = os.Mkdir(parent, 0o700)
		if err == nil {
			// This fails, as it should, if someone has put a file there since.
			removeParent = func() { _ = os.Remove(parent) }
		} else if errors.Is(err, fs.ErrExist) {
			err = checkEmpty(parent)
		}
		if err != nil {
			return "", nil, fmt.Errorf("--dir: %w", err)
		}
	}
	dir, err = os.MkdirTemp(parent, "kvbench-")
	if err != nil {
		removeParent()
		return "", nil, fmt.Errorf("no place for the store (choose one with --dir): %w", err)
	}
	return dir, func() error {
		defer removeParent()
		return os.RemoveAll(dir)
	}, nil
}

func checkEmpty(dir string) error {
	names, err := vfs.OS.List(dir)
	if err != nil {
		return err
	}
	if vfs.CheckEmpty(names) != nil {
		return fmt.Errorf("%s is not empty; name a new or empty directory", dir)
	}
	return nil
}
