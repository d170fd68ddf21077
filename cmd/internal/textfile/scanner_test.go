package textfile_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/siftkv/siftkv/cmd/internal/textfile"
)

// scan returns each line's text followed by a bar, and then any error.
func scan(r io.Reader, maxLineBytes int) string {
	var out strings.Builder
	lines := textfile.NewScanner(r, maxLineBytes)
	for lines.Scan() {
		out.Write(lines.Line().Text())
		out.WriteString("|")
	}
	if err := lines.Err(); err != nil {
		out.WriteString(err.Error())
	}
	return out.String()
}

func TestScanner(t *testing.T) {
	for name, c := range map[string]struct{ file, want string }{
		"empty":             {"", ""},
		"every ending":      {"a\nb\r\nc\rd\n\ne", "a|b|c|d||e|"},
		"final CR":          {"a\r", "a|"},
		"joined files":      {"\ufeffa\n\ufeff\ufeffb\n", "a|b|"},
		"UTF-16LE":          {"\xff\xfea\x00\n\x00\x3d\xd8\x00\xde\xfd\xff", "a|😀\ufffd|"},
		"UTF-16BE":          {"\xfe\xff\x00a\x00\r\x00\n\xfe\xff\x00\xe9", "a|é|"},
		"odd length":        {"\xff\xfea\x00\n\x00b\x00c", "a|line 2: the UTF-16 text ends in the middle"},
		"half a pair":       {"\xff\xfea\x00\x3d\xd8", "line 1: the UTF-16 text ends in the middle"},
		"lone surrogate":    {"\xff\xfea\x00\n\x00\x3d\xd8b\x00", "a|line 2: the UTF-16 text has a lone surrogate"},
		"both byte orders":  {"\xff\xfea\x00\n\x00\xfe\xff\x00b", "a|line 2: the UTF-16 text changes its byte order"},
		"UTF-16, no mark":   {"a\x00\n\x00", "line 1: the text has a zero byte"},
		"UTF-32LE":          {"\xff\xfe\x00\x00a\x00\x00\x00", "the file is UTF-32"},
		"UTF-32BE":          {"\x00\x00\xfe\xff\x00\x00\x00a", "the file is UTF-32"},
		"Latin-1 with mark": {"\ufeffa\nZo\xeb\n", "a|line 2: the text is not UTF-8"},
		"at the limit":      {"12345678901234\r\n123456789012345\n", "12345678901234|123456789012345|"},
		"over the limit":    {"a\n1234567890123456\n", "a|line 2: the line is longer than the limit of 16 B"},
	} {
		got := scan(iotest.OneByteReader(strings.NewReader(c.file)), 16)
		isError := c.want != "" && !strings.HasSuffix(c.want, "|")
		if got != c.want && (!isError || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestLinesAcrossBuffers(t *testing.T) {
	for _, length := range []int{511, 512, 256<<10 - 2, 256<<10 - 1, 256 << 10} {
		long := strings.Repeat("x", length)
		if got := scan(strings.NewReader(long+"\r\nb\r"+long), 1<<20); got != long+"|b|"+long+"|" {
			t.Errorf("lines of %d bytes: got %d lines", length, strings.Count(got, "|"))
		}
	}
}

func TestReadErrorIsNotTheEndOfTheFile(t *testing.T) {
	for file, want := range map[string]string{"a": "bad disk", "one\ntw": "one|line 2: bad disk", "one\n": "one|line 2: bad disk"} {
		r := io.MultiReader(strings.NewReader(file), iotest.ErrReader(errors.New("bad disk")))
		if got := scan(r, 16); got != want {
			t.Errorf("%q: got %q, want %q", file, got, want)
		}
	}
}
