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
	name  string
	first io.Reader
	whole *os.File // the file, or the spool
	close func() error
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
	return &input{name: name, first: f, whole: f, close: f.Close}, nil
}

func spool(name string, r io.ReadCloser) (*input, error) {
	f, err := os.CreateTemp("", "kvctl-import-")
	if err != nil {
		return nil, fmt.Errorf("spool %s: %w", name, errors.Join(err, r.Close()))
	}
	// Without a name it is gone however the process ends. Windows allows that
	// only once it is closed.
	removed := os.Remove(f.Name()) == nil
	return &input{name: name, first: io.TeeReader(r, f), whole: f, close: func() error {
		err := errors.Join(r.Close(), f.Close())
		if !removed {
			err = errors.Join(err, os.Remove(f.Name()))
		}
		return err
	}}, nil
}

func (in *input) again() io.Reader { return io.NewSectionReader(in.whole, 0, math.MaxInt64) }
