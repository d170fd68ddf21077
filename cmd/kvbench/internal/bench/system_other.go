//go:build !linux

package bench

import (
	"errors"

	"github.com/siftkv/siftkv/vfs"
)

func readKernelCounts() *kernelCounts { return nil }

func checkDisk(_ string, c *config, _ int64) error {
	if c.Cold {
		return errors.New("--cold works only on Linux")
	}
	return nil
}

// coldFS is never reached, since checkDisk refuses --cold.
func coldFS(fsys vfs.FS) vfs.FS { return fsys }
