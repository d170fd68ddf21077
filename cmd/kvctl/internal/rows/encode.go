package rows

import (
	"encoding/base64"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"
)

// This file and object.go do without encoding/json, which takes ten times as
// long as the store does to produce a row, and turns bad text into U+FFFD.

// AppendJSON appends one line of an export: {"key":"k","value":"v"}.
func AppendJSON(dst, key, value []byte) []byte {
	dst = AppendField(append(dst, '{'), "key", key)
	dst = AppendField(append(dst, ','), "value", value)
	return append(dst, '}', '\n')
}

// AppendField appends "name":"data" if data is text, and otherwise
// "name_base64":"...". Text is UTF-8 with no control byte but tab, CR and LF.
func AppendField(dst []byte, name string, data []byte) []byte {
	dst = append(append(dst, '"'), name...)
	if quoted, ok := appendText(append(dst, `":"`...), data); ok {
		return append(quoted, '"')
	}
	dst = base64.StdEncoding.AppendEncode(append(dst, base64Suffix+`":"`...), data)
	return append(dst, '"')
}

const base64Suffix = "_base64"

// escapes gives the letter that follows the backslash.
var escapes = [256]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

// appendText appends the inside of a JSON string, and reports whether data was text.
func appendText(dst, data []byte) (_ []byte, ok bool) {
	n := plainPrefix(data)
	dst = append(dst, data[:n]...)
	if data = data[n:]; len(data) == 0 {
		return dst, true
	}
	end := len(dst)
	dst = slices.Grow(dst, 2*len(data))[:end+2*len(data)]
	for _, c := range data {
		if letter := escapes[c]; letter != 0 {
			dst[end], c = '\\', letter
			end++
		} else if c < ' ' {
			return nil, false
		}
		dst[end] = c
		end++
	}
	return dst[:end], utf8.Valid(data)
}

// plainPrefix counts the leading bytes that are ASCII and stand for themselves
// in a JSON string. It looks at eight at a time.
func plainPrefix(data []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	rest := data
	for ; len(rest) >= 8; rest = rest[8:] {
		// Flipping bit 1 puts the quote just above the control bytes, so one
		// subtraction borrows for them all. Borrows mark later bytes only.
		w := binary.LittleEndian.Uint64(rest)
		if marks := (w | ((w ^ ones*2) - ones*0x21) | ((w ^ ones*'\\') - ones)) & highs; marks != 0 {
			return len(data) - len(rest) + bits.TrailingZeros64(marks)/8
		}
	}
	for len(rest) > 0 && rest[0] >= ' ' && rest[0] < utf8.RuneSelf && escapes[rest[0]] == 0 {
		rest = rest[1:]
	}
	return len(data) - len(rest)
}
