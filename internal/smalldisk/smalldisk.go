// Package smalldisk lets tests fill a real file system.
package smalldisk

import (
	"os"
	"testing"
)

// Dir returns an empty directory on the small file system that SIFT_TEST_SMALL_DISK
// names, or skips the test. The tests that use it fill that file system, so they must
// not run in parallel.
func Dir(t *testing.T) string {
	t.Helper()
	volume := os.Getenv("SIFT_TEST_SMALL_DISK")
	if volume == "" {
		t.Skip("set SIFT_TEST_SMALL_DISK to a file system of about 64 MiB, as .ci/run does")
	}
	dir, err := os.MkdirTemp(volume, "") //nolint:usetesting // it must be on that volume
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}
