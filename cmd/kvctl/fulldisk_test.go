//go:build unix

package main_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/siftkv/siftkv/internal/smalldisk"
)

// saveRandomRows writes JSON Lines of 1,000 bytes each that do not compress.
func saveRandomRows(t *testing.T, prefix string, count int) (name string) {
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, 500)
	var file []byte
	for i := range count {
		_, _ = random.Read(value)
		file = fmt.Appendf(file, "{\"key\":\"%s%06d\",\"value\":\"%x\"}\n", prefix, i, value)
	}
	name = filepath.Join(t.TempDir(), "rows.jsonl")
	must(t, os.WriteFile(name, file, 0o600))
	return name
}

// fillDisk takes all the free space, and returns the file that has it.
func fillDisk(t *testing.T, dir string) *os.File {
	filler, err := os.CreateTemp(dir, "filler")
	must(t, err)
	if _, err := io.Copy(filler, rand.NewChaCha8([32]byte{})); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	t.Cleanup(func() { must(t, filler.Close()) })
	return filler
}

func TestRealFullDisk(t *testing.T) {
	volume := smalldisk.Dir(t)
	dir, newDir := filepath.Join(volume, "store"), filepath.Join(volume, "new")
	wantKeys := func(dir string, want int) {
		t.Helper()
		var count bytes.Buffer
		run(t, nil, &count, "count", dir)
		run(t, nil, io.Discard, "verify", dir)
		if strings.TrimSpace(count.String()) != fmt.Sprint(want) {
			t.Fatalf("%s has %s keys, want %d", dir, &count, want)
		}
	}
	tables := func() int {
		names, err := filepath.Glob(filepath.Join(dir, "*.sst"))
		must(t, err)
		return len(names)
	}

	run(t, nil, io.Discard, "import", dir, saveRandomRows(t, "a/", 10_000))
	before := tables()
	wantFailure(t, "nothing was imported: the disk is full", "import", dir, saveRandomRows(t, "b/", 80_000))
	wantKeys(dir, 10_000)
	if tables() != before {
		t.Errorf("the failed import left %d tables", tables()-before)
	}

	filler := fillDisk(t, volume)
	wantFailure(t, "the disk is full", "put", dir, "k", strings.Repeat("v", 100<<10))
	wantFailure(t, "no space", "backup", dir, newDir)
	wantFailure(t, "no space", "salvage", dir, newDir)
	if left, _ := filepath.Glob(filepath.Join(newDir, "*")); len(left) > 0 {
		t.Errorf("the failed copies left %v", left)
	}
	wantFailure(t, "no space", "compact", dir, "--filter", "ribbon:10")
	wantKeys(dir, 10_000)
	elsewhere := t.TempDir()
	run(t, nil, io.Discard, "backup", dir, elsewhere)
	wantKeys(elsewhere, 10_000)

	// With a little room, deleting a range frees enough for another import.
	info, err := filler.Stat()
	must(t, err, filler.Truncate(info.Size()-2<<20))
	run(t, nil, io.Discard, "delete", dir, "--prefix", "a/")
	run(t, nil, io.Discard, "import", dir, saveRandomRows(t, "c/", 2000))
	wantKeys(dir, 2000)
}
