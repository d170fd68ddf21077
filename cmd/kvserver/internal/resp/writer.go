package resp

import (
	"strconv"
	"strings"
)

// Writer collects replies in memory. The zero value writes RESP2.
type Writer struct {
	Buf   []byte
	RESP3 bool
}

var oneLine = strings.NewReplacer("\r", " ", "\n", " ")

// Simple writes a simple string, which must be one line.
func (w *Writer) Simple(s string) { w.Buf = append(append(append(w.Buf, '+'), s...), '\r', '\n') }

// Error writes an error. The text may quote a client, so line breaks become spaces.
func (w *Writer) Error(text string) {
	w.Buf = append(append(append(w.Buf, '-'), oneLine.Replace(text)...), '\r', '\n')
}

// Int writes an integer.
func (w *Writer) Int(n int64) { w.number(':', n) }

// Bool writes a boolean, which in RESP2 is 1 or 0.
func (w *Writer) Bool(b bool) {
	switch {
	case w.RESP3 && b:
		w.Buf = append(w.Buf, "#t\r\n"...)
	case w.RESP3:
		w.Buf = append(w.Buf, "#f\r\n"...)
	case b:
		w.Buf = append(w.Buf, ":1\r\n"...)
	default:
		w.Buf = append(w.Buf, ":0\r\n"...)
	}
}

// Null writes the absence of a value.
func (w *Writer) Null() {
	if w.RESP3 {
		w.Buf = append(w.Buf, "_\r\n"...)
	} else {
		w.Buf = append(w.Buf, "$-1\r\n"...)
	}
}

// Bulk writes a bulk string, which may hold any bytes.
func (w *Writer) Bulk(b []byte) {
	w.number('$', int64(len(b)))
	w.Buf = append(append(w.Buf, b...), '\r', '\n')
}

// BulkString is Bulk for a string.
func (w *Writer) BulkString(s string) { w.Bulk([]byte(s)) }

// Array starts an array of n replies.
func (w *Writer) Array(n int) { w.number('*', int64(n)) }

// Map starts n pairs of a name and a value, which in RESP2 are a flat array.
func (w *Writer) Map(n int) {
	if w.RESP3 {
		w.number('%', int64(n))
	} else {
		w.Array(2 * n)
	}
}

func (w *Writer) number(kind byte, n int64) {
	w.Buf = append(strconv.AppendInt(append(w.Buf, kind), n, 10), '\r', '\n')
}
