// Package page writes kvbench's results as one HTML file that needs no other
// file, no script and no network. All text is escaped.
package page

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// Page is some findings, charts, a picture of the tree, and tables.
type Page struct {
	Title     string
	Lead      []string // paragraphs that give the findings
	Setup     []string
	Charts    []Chart
	TreeTitle string
	Tree      []Level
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

// signature starts every page. A file without it is not ours, and is never replaced.
const signature = "<!DOCTYPE html>\n<!-- Written by kvbench, which may replace it. -->\n"

//go:embed *.html
var templates embed.FS

var layout = template.Must(template.New("page.html").Funcs(template.FuncMap{
	"drawBars": drawBars, "drawLines": drawLines, "drawTree": drawTree,
	"round": func(x float64) string { return strconv.FormatFloat(x, 'f', 1, 64) },
}).ParseFS(templates, "*.html"))

// Check reports whether Write would be able to write a page at name.
func Check(name string) error {
	temp, err := createTemp(name)
	if err != nil {
		return err
	}
	return errors.Join(temp.Close(), os.Remove(temp.Name()))
}

// Write puts the page at name, atomically. It replaces only an empty
// file or an earlier page.
func (p *Page) Write(name string) error {
	text := bytes.NewBufferString(signature)
	if err := layout.Execute(text, p); err != nil {
		return err
	}
	temp, err := createTemp(name)
	if err != nil {
		return err
	}
	_, err = text.WriteTo(temp)
	err = errors.Join(err, temp.Close())
	if err == nil {
		err = os.Rename(temp.Name(), name)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}

// Dir returns the directory that a page called name is written to. Unlike
// filepath.Dir it keeps "link/..", which is the parent of the link's target.
func Dir(name string) string {
	dir, _ := filepath.Split(name)
	return dir + "."
}

// createTemp makes a temporary file beside name. Only its owner can read it,
// because a page shows keys.
func createTemp(name string) (*os.File, error) {
	if err := checkReplaceable(name); err != nil {
		return nil, err
	}
	temp, err := os.CreateTemp(Dir(name), ".kvbench-")
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot write %s: %w", name, failed.Err)
	}
	return temp, err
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
	start, err := io.ReadAll(io.LimitReader(file, int64(len(signature))))
	if err == nil && len(start) > 0 && string(start) != signature {
		return fmt.Errorf("%s exists and kvbench did not write it; name another file", name)
	}
	return err
}
