package salvage

import (
	"errors"
	"io"

	"github.com/siftkv/siftkv/vfs"
)

const pageBytes = 4096

// zeroFillFS reads zeros where the device gives an error, so that a bad sector
// loses only the blocks that it holds.
type zeroFillFS struct {
	vfs.FS
	failed map[string]bool // the files in which that has happened
}

func (f *zeroFillFS) Open(name string) (vfs.File, error) {
	file, err := f.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return zeroFillFile{file, func() { f.failed[name] = true }}, nil
}

type zeroFillFile struct {
	vfs.File
	fail func()
}

func (f zeroFillFile) ReadAt(p []byte, offset int64) (int, error) {
	if n, err := f.File.ReadAt(p, offset); err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	for rest := p; len(rest) > 0; {
		page := rest[:min(len(rest), int(pageBytes-offset%pageBytes))]
		if n, _ := f.File.ReadAt(page, offset); n < len(page) {
			clear(page)
			f.fail()
		}
		rest = rest[len(page):]
		offset += int64(len(page))
	}
	return len(p), nil
}
