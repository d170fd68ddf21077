package resp

import (
	"slices"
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

// NullArray writes the absence of an array.
func (w *Writer) NullArray() {
	if w.RESP3 {
		w.Null()
	} else {
		w.Array(-1)
	}
}

// Bulk writes a bulk string, which may hold any bytes.
func (w *Writer) Bulk(b []byte) {
	w.number('$', int64(len(b)))
	w.Buf = append(append(w.Buf, b...), '\r', '\n')
}

// BulkString is Bulk for a string.
func (w *Writer) BulkString(s string) { w.Bulk([]byte(s)) }

// Text writes lines that are meant to be shown as they are. In RESP2 they are a bulk string.
func (w *Writer) Text(text []byte) {
	if !w.RESP3 {
		w.Bulk(text)
		return
	}
	const format = "txt:"
	w.number('=', int64(len(format)+len(text)))
	w.Buf = append(append(append(w.Buf, format...), text...), '\r', '\n')
}

// Array starts an array of n replies.
func (w *Writer) Array(n int) { w.number('*', int64(n)) }

// InsertArray makes an array of the n replies that have been written since Buf had
// the length start.
func (w *Writer) InsertArray(start, n int) {
	var scratch [24]byte
	header := append(strconv.AppendInt(append(scratch[:0], '*'), int64(n), 10), '\r', '\n')
	w.Buf = slices.Insert(w.Buf, start, header...)
}

// Set starts a set of n replies, which in RESP2 is an array.
func (w *Writer) Set(n int) {
	if w.RESP3 {
		w.number('~', int64(n))
	} else {
		w.Array(n)
	}
}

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
