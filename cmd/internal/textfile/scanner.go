// Package textfile reads the lines of a text file that a user supplies.
//
// A file is UTF-8, or UTF-16 with a byte-order mark, and its lines end in LF,
// CRLF or CR. Anything else is an error that names the line and the likely
// cause. No character is ever replaced, since that would change a key.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

const (
	byteOrderMark = "\ufeff"
	bufferBytes   = 256 << 10
)

// Line is one line of a file, in UTF-8.
type Line struct {
	Number int    // counted from 1
	Raw    []byte // with its line ending and any byte-order mark
}

// Text returns the line without its ending or a leading byte-order mark. Any
// line can start with a mark, because files may have been concatenated.
func (l Line) Text() []byte {
	text := l.Raw[:len(l.Raw)-len(l.Ending())]
	for bytes.HasPrefix(text, []byte(byteOrderMark)) {
		text = text[len(byteOrderMark):]
	}
	return text
}

// Ending returns "\n", "\r\n" or "\r", or "" for a last line that has none.
func (l Line) Ending() string {
	for _, ending := range [...]string{"\r\n", "\n", "\r"} {
		if bytes.HasSuffix(l.Raw, []byte(ending)) {
			return ending
		}
	}
	return ""
}

// HasMark reports whether the line starts with a byte-order mark.
func (l Line) HasMark() bool { return bytes.HasPrefix(l.Raw, []byte(byteOrderMark)) }

var errZeroByte = errors.New("the text has a zero byte, as in binary data, UTF-32, or UTF-16 without a byte-order mark; save the file as UTF-8")

// CheckKey returns an error if a key contains a zero byte or a byte-order mark.
// A mark gets there when files are concatenated and the first has no final line
// ending.
func CheckKey(key []byte) error {
	if bytes.IndexByte(key, 0) >= 0 {
		return errZeroByte
	}
	if bytes.Contains(key, []byte(byteOrderMark)) {
		return fmt.Errorf("the key %.40q contains a byte-order mark; if files were joined here, put a line break between them", key)
	}
	return nil
}

// Scanner reads a file line by line, as bufio.Scanner does.
type Scanner struct {
	// AllowZeros accepts zero bytes after the first line, for files whose values
	// may hold them. In the first line they still indicate another encoding.
	AllowZeros bool

	lines        *bufio.Scanner
	maxLineBytes int
	line         Line
	err          error
}

// NewScanner returns a Scanner that refuses a line longer than maxLineBytes,
// counting its ending. It reads the first bytes of r at once.
func NewScanner(r io.Reader, maxLineBytes int) *Scanner {
	text, err := decode(r)
	lines := bufio.NewScanner(fullReader{text})
	lines.Split(splitLines)
	// The extra byte shows whether a longest line's CR is followed by an LF.
	lines.Buffer(make([]byte, bufferBytes), maxLineBytes+1)
	return &Scanner{lines: lines, maxLineBytes: maxLineBytes, err: err}
}

// Scan moves to the next line. It returns false at the end or after an error.
func (s *Scanner) Scan() bool {
	if s.err != nil {
		return false
	}
	found := s.lines.Scan()
	s.line = Line{Number: s.line.Number + 1}
	if found {
		s.line.Raw = s.lines.Bytes()
	}
	if err := s.checkLine(); err != nil {
		s.err = fmt.Errorf("line %d: %w", s.line.Number, err)
		return false
	}
	return found
}

// Line returns the current line, which is valid until the next Scan.
func (s *Scanner) Line() Line { return s.line }

// Err returns the error that stopped the Scanner, or nil at the end of the file.
func (s *Scanner) Err() error { return s.err }

// ErrTooLong is matched by the error for a line that is over the limit.
var ErrTooLong = errors.New("the line is longer than the limit")

func (s *Scanner) checkLine() error {
	readErr := s.lines.Err()
	switch raw := s.line.Raw; {
	case len(raw) > s.maxLineBytes || errors.Is(readErr, bufio.ErrTooLong):
		return fmt.Errorf("%w of %s", ErrTooLong, humanize.IBytes(uint64(s.maxLineBytes)))
	case readErr != nil && s.line.Ending() == "":
		return readErr // bufio.Scanner passes off the text before an error as a line
	case (!s.AllowZeros || s.line.Number == 1) && bytes.IndexByte(raw, 0) >= 0:
		return errZeroByte
	case !utf8.Valid(raw):
		return errors.New("the text is not UTF-8; save the file as UTF-8, or convert it with iconv")
	}
	return nil
}

// splitLines is a bufio.SplitFunc whose lines keep their endings.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := indexLineEnd(data)
	switch {
	case end >= 0 && bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end+2], nil
	case end >= 0 && (data[end] == '\n' || end+1 < len(data)):
		return end + 1, data[:end+1], nil
	case atEOF && len(data) > 0:
		return len(data), data, nil
	}
	return 0, nil, nil // the line goes on, or an LF may follow its CR
}

// indexLineEnd is bytes.IndexAny(data, "\r\n"), but several times faster. It
// searches a window at a time, since a file may lack one of the two bytes.
func indexLineEnd(data []byte) int {
	const windowBytes = 512
	for start := 0; start < len(data); start += windowBytes {
		window := data[start:min(start+windowBytes, len(data))]
		beforeLF, _, hasLF := bytes.Cut(window, []byte("\n"))
		if cr := bytes.IndexByte(beforeLF, '\r'); cr >= 0 {
			return start + cr
		}
		if hasLF {
			return start + len(beforeLF)
		}
	}
	return -1
}

// fullReader fills the buffer at each read. bufio.Scanner searches a line again
// after every read, so small reads would make a long line take quadratic time.
type fullReader struct{ io.Reader }

func (r fullReader) Read(buf []byte) (n int, err error) {
	for n < len(buf) && err == nil {
		var more int
		more, err = r.Reader.Read(buf[n:])
		n += more
	}
	return n, err
}
