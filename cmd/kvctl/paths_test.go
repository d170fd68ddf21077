//go:build unix

package main_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/ctl"
)

// wantFailure runs kvctl in this process, and wants exit code 2 and a message.
func wantFailure(t *testing.T, message string, args ...string) {
	t.Helper()
	var stderr strings.Builder
	if code := ctl.Main(args, nil, io.Discard, &stderr); code != 2 || !strings.Contains(stderr.String(), message) {
		t.Errorf("kvctl %v: exit %d: %s", args, code, &stderr)
	}
}

func TestDotDotMeansWhatTheKernelMeans(t *testing.T) {
	for _, c := range []struct{ workDir, prefix string }{{"link", "../"}, {".", "link/../"}} {
		t.Run(c.prefix, func(t *testing.T) {
			top := t.TempDir()
			must(t, os.MkdirAll(top+"/real/work", 0o700), os.Symlink("real/work", top+"/link"))
			run(t, nil, io.Discard, "put", top+"/real/store", "a", "1")
			t.Chdir(filepath.Join(top, c.workDir))

			store := c.prefix + "store"
			run(t, nil, io.Discard, "put", store, "b", "2")
			run(t, strings.NewReader("c\nd\n"), io.Discard, "import", store, "-", "--format", "lines")
			run(t, nil, io.Discard, "delete", store, "d")
			run(t, nil, io.Discard, "compact", store)
			run(t, nil, io.Discard, "inspect", store+"/MANIFEST")
			run(t, nil, io.Discard, "backup", store, c.prefix+"copy")
			run(t, nil, io.Discard, "salvage", store, c.prefix+"new/nested")
			for _, name := range []string{"store", "copy", "new/nested"} {
				var keys strings.Builder
				run(t, nil, &keys, "scan", top+"/real/"+name, "--keys-only")
				if keys.String() != "a\nb\nc\n" {
					t.Errorf("%s has the keys %q", name, &keys)
				}
			}
			if entries, err := os.ReadDir(top); err != nil || len(entries) != 2 {
				t.Errorf("beside the link are %v, %v", entries, err)
			}
		})
	}
}

func TestSalvageNeverWritesInsideTheStore(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, nil, io.Discard, "put", "store", "a", "1")
	must(t, os.Mkdir("store/sub", 0o700), os.Symlink("store/sub", "link"))
	wantFailure(t, "is within", "salvage", "store", "link/new/nested")
	wantFailure(t, "is within", "salvage", "store", "link/../new")
	wantFailure(t, "no such file", "salvage", "store", "absent/../store/new")
	wantFailure(t, "no such file", "salvage", "store", "")
}

func TestSalvageNoticesARepointedPath(t *testing.T) {
	for _, link := range []string{"from", "to"} {
		t.Run(link, func(t *testing.T) {
			t.Chdir(t.TempDir())
			run(t, nil, io.Discard, "put", "other", "k", "other")
			run(t, nil, io.Discard, "put", "store", "k", "v")
			run(t, nil, io.Discard, "flush", "store")
			tables, err := filepath.Glob("store/*.sst")
			must(t, err, os.Mkdir("new", 0o700), os.Symlink("store", "from"), os.Symlink("new", "to"))
			// Opening a FIFO waits for a writer, which pauses the salvage at this table.
			must(t, os.Remove(tables[0]), unix.Mkfifo(tables[0], 0o600))

			done := make(chan struct{})
			go func() {
				defer close(done)
				wantFailure(t, link, "salvage", "from", "to")
			}()
			for !exists("new/MANIFEST") {
				time.Sleep(time.Millisecond)
			}
			must(t, os.Symlink("other", "next"), os.Rename("next", link))
			fifo, err := os.OpenFile(tables[0], os.O_RDWR, 0)
			<-done
			must(t, err, fifo.Close())

			var rows strings.Builder
			run(t, nil, &rows, "scan", "other")
			if rows.String() != "k\tother\n" || exists("new/MANIFEST") {
				t.Errorf("the other store has %q; the new one exists: %v", &rows, exists("new/MANIFEST"))
			}
		})
	}
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
