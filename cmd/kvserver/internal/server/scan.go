package server

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

var scanCommands = []command{
	{name: "scan", minArgs: 1, maxArgs: unlimited, access: reads, run: (*conn).scan, check: checkScan, slow: true},
}

// These limit the work of one SCAN.
const (
	maxScanCount    = 10000
	maxPatternBytes = 1024
)

// scanOptions are the options of SCAN.
type scanOptions struct {
	pattern  string
	count    int64
	typeName []byte // nil for all types
}

var errLongPattern = fmt.Errorf("a pattern may take %d bytes", maxPatternBytes)

func parseScanOptions(words [][]byte) (o scanOptions, err error) {
	o = scanOptions{pattern: "*", count: 10}
	for option := range slices.Chunk(words, 2) {
		switch {
		case len(option) == 1:
			err = errSyntax
		case isWord(option[0], "match") && len(option[1]) > maxPatternBytes:
			err = errLongPattern
		case isWord(option[0], "match"):
			o.pattern = string(option[1])
		case isWord(option[0], "count"):
			o.count, err = intIn(option[1], 1, math.MaxInt64, errNotInteger, errSyntax)
		case isWord(option[0], "type"):
			o.typeName = option[1]
		default:
			err = errSyntax
		}
		if err != nil {
			break
		}
	}
	return o, err
}

func checkScan(_ *conn, args [][]byte) error {
	_, err := parseScanOptions(args[1:])
	return err
}

func (c *conn) scan(args [][]byte) error {
	cursor, err := strconv.ParseUint(truncate(args[0]), 10, 64)
	if err != nil {
		return keyspace.ErrCursor
	}
	o, err := parseScanOptions(args[1:])
	if err != nil {
		return err
	}
	// Keys are in order, so only those with the pattern's literal prefix are read.
	prefix := o.pattern[:strings.IndexAny(o.pattern+"*", `*?[\`)]
	keys, next, err := c.tx.Scan(cursor, prefix, int(min(o.count, maxScanCount)))
	if err != nil {
		return err
	}
	var names []string
	for _, key := range keys {
		if err := c.tx.Interrupted(); err != nil {
			return err
		}
		if match(o.pattern, key.Name) && (o.typeName == nil || isWord(o.typeName, typeNames[key.Kind])) {
			names = append(names, key.Name)
		}
	}
	c.out.Array(2)
	c.out.BulkString(strconv.FormatUint(next, 10))
	c.out.Array(len(names))
	for _, name := range names {
		c.out.BulkString(name)
	}
	return nil
}

// match reports whether text matches a glob pattern with *, ?, [sets] and \escapes.
// It backtracks only to the last star, so no pattern takes exponential time.
// path.Match does not serve, because it treats slashes and invalid UTF-8 specially.
func match(pattern, text string) bool {
	starred, afterStar, resumeAt := false, "", ""
	for text != "" {
		if strings.HasPrefix(pattern, "*") {
			pattern = pattern[1:]
			starred = true
			afterStar = pattern
			resumeAt = text
		} else if rest, ok := matchByte(pattern, text[0]); ok {
			pattern = rest
			text = text[1:]
		} else if starred {
			resumeAt = resumeAt[1:]
			pattern = afterStar
			text = resumeAt
		} else {
			return false
		}
	}
	return strings.Trim(pattern, "*") == ""
}

// matchByte matches one byte against the pattern's first element, which is not a star.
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
			ok = ok || set[1] == b
			set = set[2:]
		case len(set) > 2 && set[1] == '-' && set[2] != ']':
			ok = ok || min(set[0], set[2]) <= b && b <= max(set[0], set[2])
			set = set[3:]
		default:
			ok = ok || set[0] == b
			set = set[1:]
		}
	}
	return strings.TrimPrefix(set, "]"), ok != negated
}
