package resp

import (
	"encoding/hex"
	"strings"
)

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

// splitWords appends the words of an inline request, which it unquotes in place.
func splitWords(words [][]byte, line []byte) (_ [][]byte, ok bool) {
	for len(line) > 0 {
		if isSpace(line[0]) {
			line = line[1:]
			continue
		}
		n := 0
		for n < len(line) && !isSpace(line[n]) && line[n] != '"' && line[n] != '\'' {
			n++
		}
		word, rest := line[:n], line[n:]
		if len(rest) > 0 && !isSpace(rest[0]) {
			word, rest, ok = appendQuoted(word, rest)
			if !ok {
				return words, false
			}
		}
		words = append(words, word[:len(word):len(word)])
		line = rest
	}
	return words, true
}

// appendQuoted appends the quoted text at the start of s, which must end a word.
// Double quotes allow C's escapes, and single quotes allow only \'.
func appendQuoted(word, s []byte) (_, rest []byte, ok bool) {
	quote := s[0]
	for i := 1; i < len(s); i++ {
		c := s[i]
		if c == quote {
			return word, s[i+1:], i+1 == len(s) || isSpace(s[i+1])
		}
		if c == '\\' && i+1 < len(s) && (quote == '"' || s[i+1] == quote) {
			var n int
			c, n = unescape(s[i+1:])
			i += n
		}
		word = append(word, c)
	}
	return nil, nil, false
}

// unescape returns the byte that s stands for after a backslash, and its size.
func unescape(s []byte) (c byte, n int) {
	if s[0] == 'x' && len(s) >= 3 {
		var b [1]byte
		if _, err := hex.Decode(b[:], s[1:3]); err == nil {
			return b[0], 3
		}
	}
	if i := strings.IndexByte("nrtba", s[0]); i >= 0 {
		return "\n\r\t\b\a"[i], 1
	}
	return s[0], 1
}
