package bench

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxKeyBytes = 64 << 10

// readKeys returns a text file's lines in order, without the blank ones. The
// name "-" is standard input.
func readKeys(flag, name string, p *progress) (_ [][]byte, err error) {
	file := os.Stdin
	if name != "-" {
		if file, err = os.Open(name); err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		defer func() { _ = file.Close() }()
	}
	text, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	keys := make([][]byte, 0, bytes.Count(text, []byte("\n"))+1)
	warned := false
	for number := 1; len(text) > 0; number++ {
		var line []byte
		line, text = cutLine(text)
		trimmed := bytes.TrimSpace(line)
		switch {
		case bytes.IndexByte(line, 0) >= 0:
			return nil, fmt.Errorf("%s, line %d: a zero byte, as in a compressed file, binary keys, or UTF-16 without a byte-order mark; want UTF-8 text", name, number)
		case !utf8.Valid(line):
			return nil, fmt.Errorf("%s, line %d: not UTF-8; save the file as UTF-8 text", name, number)
		case len(line) > maxKeyBytes:
			return nil, fmt.Errorf("%s, line %d: %d bytes, but a key may have at most %d", name, number, len(line), maxKeyBytes)
		case len(trimmed) == 0:
			continue
		case len(trimmed) < len(line) && !warned:
			// They may be meant, but unseen they would make every lookup miss.
			p.warn(fmt.Sprintf("%s, line %d: spaces around a key count as part of it, here and on later lines", name, number))
			warned = true
		}
		keys = append(keys, line)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s: %s has no keys; want one a line", flag, name)
	}
	return keys, nil
}

// cutLine ends a line at LF, CRLF or CR.
func cutLine(text []byte) (line, rest []byte) {
	end := bytes.IndexAny(text, "\r\n")
	if end < 0 {
		return text, nil
	}
	if bytes.HasPrefix(text[end:], []byte("\r\n")) {
		return text[:end], text[end+2:]
	}
	return text[:end], text[end+1:]
}
