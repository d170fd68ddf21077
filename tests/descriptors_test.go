//go:build unix

package tests

import (
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/siftkv/siftkv/kv"
)

// TestDefaultsFitTheProcessLimit runs itself again, so as to lower no other test's limit.
func TestDefaultsFitTheProcessLimit(t *testing.T) {
	const childVariable, limit = "SIFT_TEST_FEW_DESCRIPTORS", 40
	if os.Getenv(childVariable) == "" {
		t.Parallel()
		self, err := os.Executable()
		must(t, err)
		cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), childVariable+"=1")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}))
	t.Chdir(t.TempDir())
	m := openMirror(t, &kv.Options{MemtableSize: 4 << 10, NoSync: true, CacheSize: 1})
	m.fill(seeded(1), 800, 500)
	must(t, m.Compact(kv.Range{}))
	m.reopen()
	if m.check(); m.Stats().Tables < 2*limit {
		t.Fatalf("the store has only %d tables", m.Stats().Tables)
	}
}
