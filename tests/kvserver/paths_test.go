//go:build unix

package kvserver_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestDirMeansWhatTheKernelMeans(t *testing.T) {
	root := t.TempDir()
	store, link := filepath.Join(root, "real", "store"), filepath.Join(root, "link")
	must(t, os.MkdirAll(filepath.Join(root, "real", "work"), 0o700))
	must(t, os.Symlink(filepath.Join(root, "real", "work"), link))
	s := launch(t, command(store))
	s.dial(t).expect("SET k v", "+OK")
	s.stop(os.Kill)

	cmd := command("../store")
	cmd.Dir = link
	cmd.Env = append(cmd.Env, "PWD="+link)
	launch(t, cmd).dial(t).expect("GET k", "$v")
}

func TestWritesFollowAMovedStore(t *testing.T) {
	root := t.TempDir()
	dir, moved := filepath.Join(root, "store"), filepath.Join(root, "moved")
	first := launch(t, command(dir))
	must(t, os.Rename(dir, moved))
	second := launch(t, command(dir))
	for name, s := range map[string]*server{"first": first, "second": second} {
		w := s.dial(t)
		for range 2 { // more than a memtable, so that the store needs new files
			w.set("large", strings.Repeat("v", 20<<20))
		}
		w.expect("SET k "+name, "+OK")
		must(t, w.Close())
		s.stop(syscall.SIGTERM)
	}
	launch(t, command(moved)).dial(t).expect("GET k", "$first")
	launch(t, command(dir)).dial(t).expect("GET k", "$second")
}
