package rows

import (
	"bytes"
	"cmp"
	"io"

	"github.com/siftkv/siftkv/cmd/internal/textfile"
)

// lineReader reads a file's lines, and can look ahead to find a header.
type lineReader struct {
	scanner *textfile.Scanner
	peeked  []textfile.Line
}

func newLineReader(r io.Reader, maxLineBytes int) *lineReader {
	scanner := textfile.NewScanner(r, maxLineBytes)
	scanner.AllowZeros = true // in values; each format checks its own keys
	return &lineReader{scanner: scanner}
}

// next returns a line that is valid until the next call, or io.EOF.
func (r *lineReader) next() (textfile.Line, error) {
	if len(r.peeked) == 0 {
		return r.scan()
	}
	line := r.peeked[0]
	r.discard(1)
	return line, nil
}

func (r *lineReader) scan() (textfile.Line, error) {
	if !r.scanner.Scan() {
		return textfile.Line{}, cmp.Or(r.scanner.Err(), io.EOF)
	}
	return r.scanner.Line(), nil
}

// peek returns the text of the first lines without consuming them. It stops at
// maxLines, after the line that reaches maxBytes, or at an error.
func (r *lineReader) peek(maxLines, maxBytes int) (texts []string, err error) {
	for size := 0; len(texts) < maxLines && size < maxBytes; {
		line, err := r.scan()
		if err != nil {
			return texts, err
		}
		line.Raw = bytes.Clone(line.Raw)
		r.peeked = append(r.peeked, line)
		texts = append(texts, string(line.Text()))
		size += len(line.Raw)
	}
	return texts, nil
}

// discard consumes n of the peeked lines.
func (r *lineReader) discard(n int) { r.peeked = r.peeked[n:] }
