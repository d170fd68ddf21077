package server

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

var scanCommands = []command{{name: "scan", least: 1, most: many, access: reads, run: (*conn).scan}}

// These bound how long one SCAN keeps writers waiting.
const (
	maxScanCount    = 10000
	maxPatternBytes = 1024
)

func (c *conn) scan(args [][]byte) error {
	cursor, err := strconv.ParseUint(clip(args[0]), 10, 64)
	if err != nil {
		return keyspace.ErrCursor
	}
	pattern, count, typeName := "*", int64(10), []byte(nil)
	for option := range slices.Chunk(args[1:], 2) {
		switch {
		case len(option) == 1:
			err = errSyntax
		case is(option[0], "match") && len(option[1]) > maxPatternBytes:
			err = refusal("ERR a pattern may take " + strconv.Itoa(maxPatternBytes) + " bytes")
		case is(option[0], "match"):
			pattern = string(option[1])
		case is(option[0], "count"):
			count, err = intIn(option[1], 1, math.MaxInt64, errNotInteger, errSyntax)
		case is(option[0], "type"):
			typeName = option[1]
		default:
			err = errSyntax
		}
		if err != nil {
			return err
		}
	}
	// Keys are in order, so those that a pattern's plain start rules out are never read.
	prefix := pattern[:strings.IndexAny(pattern+"*", `*?[\`)]
	keys, next, err := c.tx.Scan(cursor, prefix, int(min(count, maxScanCount)))
	if err != nil {
		return err
	}
	keys = slices.DeleteFunc(keys, func(key keyspace.Key) bool {
		return !match(pattern, key.Name) || typeName != nil && !is(typeName, typeNames[key.Kind])
	})
	c.out.Array(2)
	c.out.BulkString(strconv.FormatUint(next, 10))
	c.out.Array(len(keys))
	for _, key := range keys {
		c.out.BulkString(key.Name)
	}
	return nil
}

// match reports whether text fits a pattern with *, ?, [sets] and \escapes. It
// goes back only to the last star, so no pattern takes exponential time.
func match(pattern, text string) bool {
	starred, afterStar, resumeAt := false, "", ""
	for text != "" {
		if strings.HasPrefix(pattern, "*") {
			pattern = pattern[1:]
			starred, afterStar, resumeAt = true, pattern, text
		} else if rest, ok := matchByte(pattern, text[0]); ok {
			pattern, text = rest, text[1:]
		} else if starred {
			resumeAt = resumeAt[1:]
			pattern, text = afterStar, resumeAt
		} else {
			return false
		}
	}
	return strings.Trim(pattern, "*") == ""
}

// matchByte tries the pattern's first element, which is no star, on one byte.
func matchByte(pattern string, b byte) (rest string, ok bool) {
	switch {
	case pattern == "":
		return "", false
	case pattern[0] == '?':
		return pattern[1:], true
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[2:], pattern[1] == b
	case pattern[0] != '[':
		return pattern[1:], pattern[0] == b
	}
	set, negated := strings.CutPrefix(pattern[1:], "^")
	for set != "" && set[0] != ']' {
		switch {
		case set[0] == '\\' && len(set) > 1:
			ok, set = ok || set[1] == b, set[2:]
		case len(set) > 2 && set[1] == '-' && set[2] != ']':
			ok, set = ok || min(set[0], set[2]) <= b && b <= max(set[0], set[2]), set[3:]
		default:
			ok, set = ok || set[0] == b, set[1:]
		}
	}
	return strings.TrimPrefix(set, "]"), ok != negated
}
