// Package page writes kvbench's results as one HTML file that needs no other
// file, no script and no network. All that it is given stays text.
package page

import (
	"bytes"
	_ "embed" // for the template
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Page is a headline, charts, a picture of the tree, and tables.
type Page struct {
	Headline  string // its first line is the title
	Setup     []string
	Charts    []Chart
	TreeTitle string
	Tree      []Run
	Tables    []Table
}

// Table has its heading in the first row, and its row names in the first column.
type Table struct {
	Title  string
	Groups []Group // above the heading, from the second column on
	Rows   [][]string
	Note   string
}

// Group is a heading over several columns.
type Group struct {
	Title string
	Span  int
}

// mark starts every page, and tells it from a file that must not be replaced.
const mark = "<!DOCTYPE html>\n<!-- Written by kvbench, which may replace it. -->\n"

//go:embed page.html
var source string

var layout = template.Must(template.New("page").Funcs(template.FuncMap{"svg": svg, "draw": draw, "split": strings.Split}).Parse(source))

// Check reports whether Write may and can write a page at name.
func Check(name string) error {
	draft, err := newDraft(name)
	if err != nil {
		return err
	}
	return errors.Join(draft.Close(), os.Remove(draft.Name()))
}

// Write puts the page at name, whole or not at all. It replaces only an empty
// file or an earlier page.
func (p *Page) Write(name string) error {
	text := bytes.NewBufferString(mark)
	if err := layout.Execute(text, p); err != nil {
		return err
	}
	draft, err := newDraft(name)
	if err != nil {
		return err
	}
	_, err = text.WriteTo(draft)
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), name)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
	}
	return err
}

// newDraft makes a file that only its owner can read, as a page shows keys.
func newDraft(name string) (*os.File, error) {
	if err := checkReplaceable(name); err != nil {
		return nil, err
	}
	draft, err := os.CreateTemp(filepath.Dir(name), ".kvbench-")
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot write %s: %w", name, failed.Err)
	}
	return draft, err
}

func checkReplaceable(name string) error {
	info, err := os.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not an ordinary file; name another", name)
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(mark))))
	if err == nil && len(start) > 0 && string(start) != mark {
		return fmt.Errorf("%s exists and kvbench did not write it; name another file", name)
	}
	return err
}
