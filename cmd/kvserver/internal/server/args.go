package server

import (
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

func lower(arg []byte) string { return strings.ToLower(truncate(arg)) }

// parseInt accepts only an integer's canonical form, as Redis does: no plus sign or
// leading zeros.
func parseInt(arg []byte) (n int64, ok bool) {
	var printed [20]byte
	if len(arg) > len(printed) {
		return 0, false
	}
	n, err := strconv.ParseInt(string(arg), 10, 64)
	return n, err == nil && string(strconv.AppendInt(printed[:0], n, 10)) == string(arg)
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
