package rows

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decode returns a file's text as UTF-8, with LF or CRLF line ends. Bytes that
// are not UTF-8 pass, for the parsers to refuse by line.
func decode(r io.Reader) *bufio.Reader {
	decoded := transform.NewReader(bufio.NewReaderSize(r, bufferBytes), unicode.BOMOverride(transform.Nop))
	text := bufio.NewReaderSize(decoded, bufferBytes)
	top, _ := text.Peek(bufferBytes) // the next read gives the error again
	if bytes.IndexByte(top, '\n') < 0 && bytes.IndexByte(top, '\r') >= 0 {
		return bufio.NewReaderSize(crReader{text}, bufferBytes)
	}
	return text
}

// refuseArchive names the two binary files that people most often take for text.
func refuseArchive(text *bufio.Reader) error {
	top, _ := text.Peek(bufferBytes) // the next read gives the error again
	switch {
	case bytes.HasPrefix(top, []byte("\x1f\x8b")):
		return errors.New("the file is compressed with gzip; unpack it, or pipe it through 'gzip -dc'")
	case bytes.HasPrefix(top, []byte("PK\x03\x04")):
		return errors.New("the file is a ZIP archive or a workbook; unpack it, or save the sheet as CSV")
	}
	return nil
}

// crReader reads lines that end in CR alone, as in "CSV (Macintosh)".
type crReader struct{ io.Reader }

func (r crReader) Read(buf []byte) (int, error) {
	n, err := r.Reader.Read(buf)
	for i, c := range buf[:n] {
		if c == '\r' {
			buf[i] = '\n'
		}
	}
	return n, err
}

// fullReader fills the buffer at each read. A Scanner searches a line anew after
// every read, so small reads would make a long line take quadratic time.
type fullReader struct{ io.Reader }

func (r fullReader) Read(buf []byte) (n int, err error) {
	for n < len(buf) && err == nil {
		var more int
		more, err = r.Reader.Read(buf[n:])
		n += more
	}
	return n, err
}
