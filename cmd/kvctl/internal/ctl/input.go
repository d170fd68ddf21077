package ctl

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
)

// input is a file that is read twice. A pipe is spooled to disk the first time.
type input struct {
	name      string
	firstPass io.Reader
	whole     *os.File // the file, or the spool
	close     func() error
}

func (a *app) openInput(name string) (*input, error) {
	if name == "-" {
		return spool("standard input", io.NopCloser(a.stdin))
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return spool(name, f)
	}
	return &input{name: name, firstPass: f, whole: f, close: f.Close}, nil
}

func spool(name string, r io.ReadCloser) (*input, error) {
	f, err := os.CreateTemp("", "kvctl-import-")
	if err != nil {
		return nil, fmt.Errorf("spool %s: %w", name, errors.Join(err, r.Close()))
	}
	// An unlinked file disappears however the process ends. Windows refuses to
	// remove an open file, so there it is removed after closing.
	removed := os.Remove(f.Name()) == nil
	return &input{name: name, firstPass: io.TeeReader(r, f), whole: f, close: func() error {
		err := errors.Join(r.Close(), f.Close())
		if !removed {
			err = errors.Join(err, os.Remove(f.Name()))
		}
		return err
	}}, nil
}

func (in *input) secondPass() io.Reader { return io.NewSectionReader(in.whole, 0, math.MaxInt64) }
