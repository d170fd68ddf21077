package resp

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/siftkv/siftkv/internal/fuzzing"
)

// readAll returns the requests in src, and the text of the protocol error, if any.
func readAll(t *testing.T, src io.Reader, maxBytes int) (requests [][]string, problem string) {
	r := Reader{MaxBytes: maxBytes}
	for r.Fill(src) == nil {
		if cap(r.buf) > max(maxBytes+minBufferBytes, 2*maxRetainedBytes) {
			t.Fatalf("a buffer of %d bytes under a limit of %d", cap(r.buf), maxBytes)
		}
		for {
			args, err := r.Next()
			var protocol ProtocolError
			if errors.As(err, &protocol) {
				return requests, string(protocol)
			}
			if args == nil {
				break
			}
			var words []string
			for _, arg := range args {
				words = append(words, string(arg))
			}
			requests = append(requests, words)
		}
	}
	return requests, ""
}

var cases = []struct {
	input   string
	want    [][]string
	problem string
}{
	{"*2\r\n$3\r\nGET\r\n$0\r\n\r\n*1\r\n$4\r\n\r\n\x00\xff\r\n", [][]string{{"GET", ""}, {"\r\n\x00\xff"}}, ""},
	{"PING\r\n\r\n \n*0\r\n*-1\r\n set  a\tb\n", [][]string{{"PING"}, {"set", "a", "b"}}, ""},
	{`a "b c\x41\n\"\xZ" 'd\'\n' "" e"f"` + "\n", [][]string{{"a", "b cA\n\"xZ", `d'\n`, "", "ef"}}, ""},
	{"*2\r\n$1\r\na\r\n$1\r\n", nil, ""},
	{"*1048576\r\n$9000\r\nshort", nil, ""},
	{"ok\n\"a\n", [][]string{{"ok"}}, "unbalanced quotes in request"},
	{"\"a\"b\n", nil, "unbalanced quotes in request"},
	{"*x\r\n", nil, "invalid multibulk length"},
	{"*1048577\r\n", nil, "invalid multibulk length"},
	{"*00000000000", nil, "invalid multibulk length"},
	{"*1\r\n$-1\r\n", nil, "invalid bulk length"},
	{"*1\r\n$4294967297\r\n", nil, "invalid bulk length"},
	{"*1\r\n$10000\r\n", nil, "invalid bulk length: a request may take 10000 bytes"},
	{"*9999\r\n" + strings.Repeat("$0\r\n\r\n", 2000), nil, "invalid bulk length: a request may take 10000 bytes"},
	{"*1\r\n:1\r\n", nil, "expected '$', got ':'"},
	{"*1\r\n$1\r\nab\r\n", nil, "a bulk string is longer than its length"},
	{strings.Repeat("a", 10000) + "\n", nil, "too big inline request"},
}

func TestReader(t *testing.T) {
	for _, c := range cases {
		for _, src := range []io.Reader{strings.NewReader(c.input), iotest.OneByteReader(strings.NewReader(c.input))} {
			if got, problem := readAll(t, src, 10000); !reflect.DeepEqual(got, c.want) || problem != c.problem {
				t.Errorf("%.60q gave %q and %q, want %q and %q", c.input, got, problem, c.want, c.problem)
			}
		}
	}
}

func TestLargeBufferIsGivenBack(t *testing.T) {
	var w Writer
	w.Array(1)
	w.Bulk(make([]byte, 3<<20))
	r, src := Reader{MaxBytes: 4 << 20}, bytes.NewReader(w.Buf)
	var largest int
	for r.Fill(src) == nil {
		if args, _ := r.Next(); args != nil {
			largest = len(args[0])
		}
	}
	if largest != 3<<20 || cap(r.buf) != minBufferBytes {
		t.Errorf("read %d bytes and kept %d", largest, cap(r.buf))
	}
}

func TestErrorIsOneLine(t *testing.T) {
	var w Writer
	if w.Error("ERR a\r\n+OK"); string(w.Buf) != "-ERR a  +OK\r\n" {
		t.Errorf("wrote %q", w.Buf)
	}
}

// How a stream is cut into reads must not matter, and what was read must survive
// being written and read again.
func FuzzReader(f *testing.F) {
	for _, c := range cases {
		f.Add([]byte(c.input[:min(len(c.input), 200)]), uint16(10000))
	}
	f.Fuzz(func(t *testing.T, input []byte, limit uint16) {
		defer fuzzing.LimitAllocation(t, len(input))()
		whole, problem := readAll(t, bytes.NewReader(input), int(limit))
		pieces, same := readAll(t, iotest.OneByteReader(bytes.NewReader(input)), int(limit))
		if !reflect.DeepEqual(whole, pieces) || problem != same {
			t.Fatalf("whole: %q, %q; in pieces: %q, %q", whole, problem, pieces, same)
		}
		var w Writer
		for _, words := range whole {
			w.Array(len(words))
			for _, word := range words {
				w.BulkString(word)
			}
		}
		if again, problem := readAll(t, bytes.NewReader(w.Buf), len(w.Buf)); !reflect.DeepEqual(whole, again) {
			t.Fatalf("%q came back as %q, %q", whole, again, problem)
		}
	})
}
