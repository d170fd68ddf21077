package tests

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/siftkv/siftkv/vfs"
)

// image is the contents of a directory's files, by name. That of an open store
// at rest is what killing its process would leave.
type image map[string]string

func readImage(t failer, fsys vfs.FS, dir string) image {
	t.Helper()
	names, err := fsys.List(dir)
	must(t, err)
	files := image{}
	for _, name := range names {
		f, err := fsys.Open(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue // an open store has just deleted it
		}
		must(t, err)
		size, err := f.Size()
		must(t, err)
		data := make([]byte, size)
		n, _ := f.ReadAt(data, 0) // or has just shortened it
		files[name] = string(data[:n])
		must(t, f.Close())
	}
	return files
}

// mount returns a new file system that has the files in storeDir.
func (files image) mount(t failer) vfs.FS {
	fsys := vfs.NewMem()
	must(t, fsys.Mkdir(storeDir))
	for name, data := range files {
		f, err := fsys.Create(filepath.Join(storeDir, name))
		must(t, err)
		must(t, f.Close())
		rewrite(t, fsys, name, data)
	}
	return fsys
}

// rewrite changes a file of storeDir in place, so that open handles see it.
func rewrite(t failer, fsys vfs.FS, name, data string) {
	f, err := fsys.OpenWrite(filepath.Join(storeDir, name))
	must(t, err)
	_, err = f.WriteAt([]byte(data), 0)
	must(t, errors.Join(err, f.Truncate(int64(len(data))), f.Close()))
}

func (files image) with(name, data string) image {
	files = maps.Clone(files)
	files[name] = data
	return files
}

func (files image) without(names ...string) image {
	files = maps.Clone(files)
	for _, name := range names {
		delete(files, name)
	}
	return files
}

// ending returns the sorted names that have a suffix.
func (files image) ending(suffix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

func (files image) bytes() (sum int) {
	for _, data := range files {
		sum += len(data)
	}
	return sum
}

func (files image) checkUnchanged(t failer, fsys vfs.FS, dir string) {
	t.Helper()
	if now := readImage(t, fsys, dir); !maps.Equal(now, files) {
		t.Fatalf("the files have changed: there were %v, and there are %v", files.ending(""), now.ending(""))
	}
}

func flipped(data string, offset int, bits byte) string {
	changed := []byte(data)
	changed[offset] ^= bits
	return string(changed)
}
