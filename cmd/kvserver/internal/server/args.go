package server

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// isWord reports whether an argument is that word, in any case.
func isWord(arg []byte, word string) bool {
	return len(arg) == len(word) && strings.EqualFold(string(arg), word)
}

// truncate shortens an argument to the length that an error may quote. No valid name
// or number is that long.
func truncate(arg []byte) string { return string(arg[:min(len(arg), 128)]) }

// quote returns the part of an argument that an error shows. As in Redis, it ends at a zero byte.
func quote(arg []byte) string {
	text, _, _ := strings.Cut(truncate(arg), "\x00")
	return text
}

func lower(arg []byte) string { return strings.ToLower(truncate(arg)) }

// parseInt accepts only an integer's canonical form, as Redis does: no plus sign or
// leading zeros.
func parseInt(arg []byte) (n int64, ok bool) {
	digits := bytes.TrimPrefix(arg, []byte("-"))
	if len(digits) == 0 || len(digits) > 19 || digits[0] == '+' || digits[0] == '0' && len(arg) > 1 {
		return 0, false
	}
	n, err := strconv.ParseInt(string(arg), 10, 64)
	return n, err == nil
}

// intIn parses an integer that must lie in a range, with an error for each way to fail.
func intIn(arg []byte, low, high int64, unparsable, outOfRange replyError) (int64, error) {
	n, ok := parseInt(arg)
	switch {
	case !ok:
		return 0, unparsable
	case n < low || n > high:
		return 0, outOfRange
	}
	return n, nil
}

// parseRate is intIn for a false-positive rate.
func parseRate(arg []byte, unparsable, outOfRange replyError) (float64, error) {
	rate, err := strconv.ParseFloat(string(arg), 64)
	switch {
	case err != nil || math.IsNaN(rate):
		return 0, unparsable
	case rate <= 0 || rate >= 1:
		return 0, outOfRange
	}
	return min(rate, maxBloomRate), nil
}
