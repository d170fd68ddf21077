package salvage

import (
	"errors"
	"io"

	"github.com/siftkv/siftkv/vfs"
)

const pageBytes = 4096

// forgivingFS reads zeros where the device gives an error, so that a bad sector
// costs only the blocks on it.
type forgivingFS struct {
	vfs.FS
	failed map[string]bool // the files in which that has happened
}

func (f *forgivingFS) Open(name string) (vfs.File, error) {
	file, err := f.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return forgivingFile{file, func() { f.failed[name] = true }}, nil
}

type forgivingFile struct {
	vfs.File
	fail func()
}

func (f forgivingFile) ReadAt(p []byte, offset int64) (int, error) {
	if n, err := f.File.ReadAt(p, offset); err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	for rest := p; len(rest) > 0; {
		page := rest[:min(len(rest), int(pageBytes-offset%pageBytes))]
		if n, _ := f.File.ReadAt(page, offset); n < len(page) {
			clear(page)
			f.fail()
		}
		rest, offset = rest[len(page):], offset+int64(len(page))
	}
	return len(p), nil
}
