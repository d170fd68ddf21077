package server

import (
	"errors"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

const errPosition = replyError("Invalid position")

func (c *conn) bloomDump(args [][]byte) error {
	f, err := c.findOrCreateFilter(args[0], keyspace.Bloom, nil)
	if err != nil {
		return err
	}
	iter, ok := parseInt(args[1])
	if !ok {
		return replyError("Second argument must be numeric")
	}
	next, chunk, err := c.tx.Dump(f, iter)
	c.dumpReply(next, chunk, true)
	return err
}

func (c *conn) cuckooDump(args [][]byte) error {
	iter, ok := parseInt(args[1])
	if !ok || iter < 0 {
		return errPosition
	}
	f, err := c.findOrCreateFilter(args[0], keyspace.Cuckoo, nil)
	if err != nil {
		return err
	}
	if iter == 0 && f.Cuckoo.Len() == 0 {
		c.dumpReply(0, nil, false)
		return nil
	}
	next, chunk, err := c.tx.Dump(f, iter)
	c.dumpReply(next, chunk, next != 0)
	return err
}

func (c *conn) dumpReply(next int64, chunk []byte, hasChunk bool) {
	c.out.Array(2)
	c.out.Int(next)
	c.bulkOrNull(chunk, hasChunk)
}

// loader implements LOADCHUNK for one kind of filter, and holds that kind's errors.
type loader struct {
	kind                                              keyspace.Kind
	unparsable, zero, exists, header, order, oversize replyError
}

var (
	bloomLoader = loader{
		kind: keyspace.Bloom, unparsable: "ERR Second argument must be numeric",
		zero: "ERR received bad data", exists: "ERR received bad data", header: "ERR received bad data",
		order: "ERR invalid offset - no link found", oversize: "ERR invalid chunk - Too big for current filter",
	}
	cuckooLoader = loader{
		kind: keyspace.Cuckoo, unparsable: errPosition,
		zero: errPosition, exists: errItemExists, header: "Invalid header",
		order: "Couldn't load chunk!", oversize: "Couldn't load chunk!",
	}
)

// An unknown header of at least this size may be RedisBloom's, so its error explains
// why such dumps cannot be loaded.
const plausibleHeaderBytes = 20

func (l loader) load(c *conn, args [][]byte) error {
	key, data := args[0], args[2]
	iter, ok := parseInt(args[1])
	if !ok {
		return l.unparsable
	}
	if iter == 0 && l.kind == keyspace.Cuckoo {
		return l.zero
	}
	e, err := c.tx.Lookup(key)
	switch {
	case err != nil:
	case !e.Exists() && iter == 1:
		err = c.tx.BeginLoad(key, l.kind, data)
	case !e.Exists():
		err = errNotFound
	case e.Kind != l.kind:
		err = errWrongType
	case iter == 1:
		err = l.exists
	case iter <= 0 && l.kind == keyspace.Bloom:
		err = l.zero
	default:
		err = c.tx.LoadChunk(key, iter, data)
	}
	switch {
	case err == nil:
		return c.ok()
	case errors.Is(err, keyspace.ErrForeignDump) && len(data) >= plausibleHeaderBytes:
		return l.header + ": not a kvserver dump. RedisBloom hashes items differently, so its dumps cannot be loaded; add the items again"
	case errors.Is(err, keyspace.ErrForeignDump), errors.Is(err, keyspace.ErrBadHeader):
		return l.header
	case errors.Is(err, keyspace.ErrChunkOrder):
		return l.order
	case errors.Is(err, keyspace.ErrChunkSize):
		return l.oversize
	case errors.Is(err, keyspace.ErrNoMemory):
		return errNoMemory
	}
	return err
}
