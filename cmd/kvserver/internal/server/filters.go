package server

import (
	"errors"
	"slices"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
	"github.com/siftkv/siftkv/filter"
)

// This file holds what Bloom and cuckoo commands share. Defaults, limits and error
// texts are RedisBloom's, including the errors that lack the ERR prefix.

const (
	maxCapacity  = 1 << 30
	maxExpansion = 32768

	errNotFound      = replyError("ERR not found")
	errItemExists    = replyError("ERR item exists")
	errUnknownOption = replyError("Unknown argument received")
	errBadCapacity   = replyError("Bad capacity")
	errNoMemory      = replyError("ERR Insufficient memory to create filter")
)

// findFilter returns a key's filter, or nil if the key holds nothing.
func (c *conn) findFilter(key []byte, kind keyspace.Kind) (*keyspace.Filter, error) {
	f, err := c.tx.Filter(key, kind)
	if f != nil || err != nil {
		return f, err
	}
	other, err := c.tx.Lookup(key)
	if other.Exists() {
		return nil, errWrongType
	}
	return nil, err
}

// findOrCreateFilter creates a missing filter with params. If params is nil, a
// missing filter is an error.
func (c *conn) findOrCreateFilter(key []byte, kind keyspace.Kind, params *keyspace.Params) (*keyspace.Filter, error) {
	f, err := c.findFilter(key, kind)
	if f != nil || err != nil {
		return f, err
	}
	if params == nil {
		return nil, errNotFound
	}
	f, err = c.tx.Create(key, kind, *params)
	switch {
	case errors.Is(err, keyspace.ErrNoMemory):
		err = errNoMemory
	case errors.Is(err, keyspace.ErrParams):
		err = replyError("ERR could not create filter")
	}
	return f, err
}

func (c *conn) reserveFilter(key []byte, kind keyspace.Kind, params keyspace.Params) error {
	if f, _ := c.tx.Filter(key, kind); f != nil { // findOrCreateFilter reports any error
		return errItemExists
	}
	if _, err := c.findOrCreateFilter(key, kind, &params); err != nil {
		return err
	}
	return c.ok()
}

// existsCommand implements EXISTS and MEXISTS for one kind of filter. They treat a
// key that holds anything else as an empty filter.
func existsCommand(kind keyspace.Kind, asArray bool) func(*conn, [][]byte) error {
	return func(c *conn, args [][]byte) error {
		f, err := c.tx.Filter(args[0], kind)
		if err != nil {
			return err
		}
		if asArray {
			c.out.Array(len(args) - 1)
		}
		for items := range slices.Chunk(args[1:], maxLookups) {
			if err := c.tx.Interrupted(); err != nil {
				return err
			}
			for _, found := range c.mayContain(f, items) {
				c.out.Bool(found)
			}
		}
		return nil
	}
}

// insertion holds the parsed arguments of an INSERT command.
type insertion struct {
	params *keyspace.Params // nil for NOCREATE
	items  [][]byte
}

// parseInsert parses the arguments after an INSERT command's key. For each word other
// than ITEMS and NOCREATE it calls option, which returns how many more words it used.
func parseInsert(args [][]byte, params *keyspace.Params, option func(word string, rest [][]byte) (int, error)) (insertion, error) {
	in := insertion{params: params}
	for len(args) > 1 {
		word := lower(args[0])
		args = args[1:]
		switch word {
		case "items":
			in.items = args
			return in, nil
		case "nocreate":
			in.params = nil
		default:
			used, err := option(word, args)
			if err != nil {
				return in, err
			}
			args = args[used:]
		}
	}
	if len(args) == 1 && !knownInsertWords[lower(args[0])] {
		return in, errUnknownOption
	}
	return in, errArity
}

// checkInsert returns the check for an INSERT command. RedisBloom accepts
// abbreviated options, which kvserver does not.
func checkInsert(parse func([][]byte) (insertion, error)) func(*conn, [][]byte) error {
	return func(_ *conn, args [][]byte) error {
		if _, err := parse(args); errors.Is(err, errUnknownOption) {
			return err
		}
		return nil
	}
}

var knownInsertWords = map[string]bool{
	"items": true, "nocreate": true, "nonscaling": true, "capacity": true, "error": true, "expansion": true,
}

// cannotGrow reports whether an add failed because the filter is full and non-scaling.
func cannotGrow(err error, expansion int) bool {
	return errors.Is(err, filter.ErrFull) && expansion == 0
}

// infoReply writes a map of numbers, in which a negative one stands for null.
func (c *conn) infoReply(names []string, values []int64) {
	c.out.Map(len(names))
	for i, name := range names {
		c.out.Simple(name)
		c.intOrNull(values[i])
	}
}

func (c *conn) intOrNull(n int64) {
	if n < 0 {
		c.out.Null()
	} else {
		c.out.Int(n)
	}
}
