package rows

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"slices"
	"time"
	"unicode/utf8"
)

// base64Suffix is added to the name of a field that holds binary data.
const base64Suffix = "_base64"

// AppendJSON appends one line of an export: {"key":"k","value":"v"}, with
// "expires" too unless that is the zero time.
func AppendJSON(dst, key, value []byte, expires time.Time) []byte {
	dst = appendField(append(dst, '{'), "key", key)
	dst = appendField(append(dst, ','), "value", value)
	return append(appendExpiry(dst, expires), "}\n"...)
}

// AppendKeyJSON is AppendJSON without the value.
func AppendKeyJSON(dst, key []byte, expires time.Time) []byte {
	dst = appendField(append(dst, '{'), "key", key)
	return append(appendExpiry(dst, expires), "}\n"...)
}

// IsText reports whether data is written as a JSON string and not as base64.
// Text is UTF-8 with no control byte other than tab, CR and LF.
func IsText(data []byte) bool {
	isControl := func(c byte) bool { return c < ' ' && c != '\t' && c != '\r' && c != '\n' }
	return !slices.ContainsFunc(data, isControl) && utf8.Valid(data)
}

// appendField appends "name":"data" for text, and otherwise "name_base64":"...".
func appendField(dst []byte, name string, data []byte) []byte {
	dst = append(append(dst, '"'), name...)
	if IsText(data) {
		return appendString(append(dst, `":`...), data)
	}
	dst = append(dst, base64Suffix+`":"`...)
	dst = base64.StdEncoding.AppendEncode(dst, data)
	return append(dst, '"')
}

// appendString appends text, which must be valid UTF-8, as a JSON string.
func appendString(dst, text []byte) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // only invalid UTF-8 is an error
	return dst
}
