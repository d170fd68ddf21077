package faultfs

import (
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/vfs"
)

func create(f *FS, name, content string) vfs.File {
	file, err := f.Create(name)
	must(err)
	_, err = file.WriteAt([]byte(content), 0)
	must(err)
	return file
}

func read(f *FS, name string) string {
	file, err := f.Open(name)
	must(err)
	content, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<20))
	must(errors.Join(err, file.Close()))
	return string(content)
}

// wantOutcomes checks the set of things that look sees after many power cuts.
func wantOutcomes(t *testing.T, f *FS, look func(*FS) string, want ...string) {
	t.Helper()
	seen, rng := map[string]bool{}, rand.New(rand.NewPCG(1, 1))
	for range 500 {
		seen[look(f.PowerCut(rng))] = true
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		t.Fatalf("power cuts left %q, want %q", got, want)
	}
}

func listRoot(f *FS) string {
	names, err := f.List("/")
	must(err)
	return strings.Join(names, " ")
}

func TestUnsyncedSectorsLandInAnyOrder(t *testing.T) {
	f := New()
	file := create(f, "/a", strings.Repeat("o", 2*sectorBytes))
	must(errors.Join(file.Sync(), f.SyncDir("/")))
	_, err := file.WriteAt([]byte("nn"), sectorBytes-1)
	must(err)
	look := func(f *FS) string { return read(f, "/a")[sectorBytes-1:][:2] }
	killed := f.Kill()
	must(file.Sync())
	wantOutcomes(t, f, look, "nn")
	if got := look(killed); got != "nn" {
		t.Fatalf("a kill left %q", got)
	}
	wantOutcomes(t, killed, look, "nn", "no", "on", "oo")
}

func TestUnsyncedEntriesLandInAnyOrder(t *testing.T) {
	f := New()
	must(errors.Join(create(f, "/a", "").Close(), create(f, "/b", "").Close(), f.SyncDir("/")))
	must(errors.Join(f.Rename("/a", "/c"), f.Remove("/b")))
	wantOutcomes(t, f.Kill(), listRoot, "a", "a b", "b c", "c")
	must(f.SyncDir("/"))
	wantOutcomes(t, f, listRoot, "c")
}

func TestSyncingADirectoryDoesNotSaveItsOwnName(t *testing.T) {
	f := New()
	must(errors.Join(f.Mkdir("/d"), create(f, "/d/a", "").Close(), f.SyncDir("/d")))
	wantOutcomes(t, f, listRoot, "", "d")
}

func TestFailedSyncDropsWritesThatStayReadable(t *testing.T) {
	f := New()
	file := create(f, "/a", "lost")
	f.SetHook(func(Call) error { return io.ErrNoProgress })
	if err := file.Sync(); !errors.Is(err, io.ErrNoProgress) {
		t.Fatalf("Sync gave %v", err)
	}
	f.SetHook(nil)
	must(errors.Join(file.Sync(), f.SyncDir("/")))
	if got := read(f.Kill(), "/a"); got != "lost" {
		t.Fatalf("the cache has %q", got)
	}
	wantOutcomes(t, f, func(f *FS) string { return read(f, "/a") }, "")
}

func TestOpenFilesStayPut(t *testing.T) {
	f := New()
	file := create(f, "/open", "")
	must(create(f, "/closed", "").Close())
	if f.Misuse() == nil {
		t.Error("the open file is not reported")
	}
	for i, err := range []error{f.Remove("/open"), f.Rename("/open", "/new"), f.Rename("/closed", "/open")} {
		if !errors.Is(err, ErrInUse) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
	must(errors.Join(file.Close(), f.Remove("/open")))
	if err := f.Misuse(); !errors.Is(err, ErrInUse) {
		t.Errorf("Misuse gave %v", err)
	}
}
