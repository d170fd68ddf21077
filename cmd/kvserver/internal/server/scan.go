package server

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
	"github.com/siftkv/siftkv/cmd/kvserver/internal/resp"
	"github.com/siftkv/siftkv/kv"
)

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
	if _, err := parseScanOptions(args[1:]); errors.Is(err, errLongPattern) {
		return err
	}
	return nil
}

func checkPattern(_ *conn, args [][]byte) error {
	if len(args[0]) > maxPatternBytes {
		return errLongPattern
	}
	return nil
}

// prefix returns what all matches start with. Keys are in order, so only those are read.
func (o *scanOptions) prefix() string { return o.pattern[:strings.IndexAny(o.pattern+"*", `*?[\`)] }

// writeMatches returns a Visitor that writes the keys that match, and counts them in n.
func (c *conn) writeMatches(o *scanOptions, n *int) keyspace.Visitor {
	return func(key []byte, e keyspace.Entry) bool {
		if (o.typeName == nil || isWord(o.typeName, typeNames[e.Kind])) && match(o.pattern, string(key)) {
			c.bulk(key)
			*n++
		}
		return !c.memory.exhausted && c.tx.Interrupted() == nil
	}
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
	start, n := len(c.out.Buf), 0
	next, err := c.tx.Scan(cursor, o.prefix(), int(min(o.count, maxScanCount)), c.writeMatches(&o, &n))
	var header resp.Writer
	header.Array(2)
	header.BulkString(strconv.FormatUint(next, 10))
	header.Array(n)
	c.out.Buf = slices.Insert(c.out.Buf, start, header.Buf...)
	return err
}

func (c *conn) keys(args [][]byte) error {
	if err := checkPattern(c, args); err != nil {
		return err
	}
	o, start, n := scanOptions{pattern: string(args[0])}, len(c.out.Buf), 0
	err := c.tx.Walk(kv.Prefix([]byte(o.prefix())), c.writeMatches(&o, &n))
	c.out.InsertArray(start, n)
	return err
}

func (c *conn) dbSize([][]byte) error {
	const keysPerCheck = 1024
	var n int64
	err := c.tx.Walk(kv.Range{}, func([]byte, keyspace.Entry) bool {
		n++
		return n%keysPerCheck != 0 || c.tx.Interrupted() == nil
	})
	c.out.Int(n)
	return err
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
