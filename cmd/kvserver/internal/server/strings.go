package server

import (
	"slices"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

const errTooLong = replyError("ERR string exceeds maximum allowed size (proto-max-bulk-len)")

// read reads a string's value into c.value.
func (c *conn) read(key []byte) (e keyspace.Entry, err error) {
	c.value, e, err = c.tx.Get(c.value[:0], key)
	return e, err
}

// replyWithValue replies with a string's value, or null. A command that goes on to
// write may do so only if sent is true, since it runs again if its reply had no room.
func (c *conn) replyWithValue(key []byte) (e keyspace.Entry, sent bool, err error) {
	e, err = c.read(key)
	c.valueOrNull(c.value, e.Exists())
	return e, err == nil && !c.memory.exhausted, err
}

// valueOrNull is bulkOrNull for a string that has been looked up.
func (c *conn) valueOrNull(value []byte, found bool) {
	c.meter.countLookup(found)
	c.bulkOrNull(value, found)
}

func (c *conn) bulkOrNull(value []byte, found bool) {
	if found {
		c.bulk(value)
	} else {
		c.out.Null()
	}
}

func (c *conn) get(args [][]byte) error {
	_, _, err := c.replyWithValue(args[0])
	return err
}

func (c *conn) mget(args [][]byte) error {
	c.out.Array(len(args))
	return c.tx.GetMany(args, func(value []byte, _ bool) bool {
		c.valueOrNull(value, value != nil)
		return c.reserveReply(0) && c.tx.Interrupted() == nil
	})
}

func (c *conn) getDel(args [][]byte) error {
	e, sent, err := c.replyWithValue(args[0])
	if sent && e.Exists() {
		c.tx.Delete(args[0])
	}
	return err
}

func (c *conn) mset(args [][]byte) error {
	if len(args)%2 != 0 {
		return errArity
	}
	c.setAll(args)
	return c.ok()
}

func (c *conn) setAll(pairs [][]byte) {
	for pair := range slices.Chunk(pairs, 2) {
		c.tx.Set(pair[0], pair[1], keyspace.Never)
	}
}

func (c *conn) msetNX(args [][]byte) error {
	if len(args)%2 != 0 {
		return errArity
	}
	for pair := range slices.Chunk(args, 2) {
		if err := c.tx.Interrupted(); err != nil {
			return err
		}
		if e, err := c.tx.Lookup(pair[0]); err != nil || e.Exists() {
			c.out.Int(0)
			return err
		}
	}
	c.setAll(args)
	return c.integer(1)
}

func (c *conn) strlen(args [][]byte) error {
	_, err := c.read(args[0])
	c.out.Int(int64(len(c.value)))
	return err
}

func (c *conn) getRange(args [][]byte) error {
	start, startOK := parseInt(args[1])
	end, endOK := parseInt(args[2])
	if !startOK || !endOK {
		return errNotInteger
	}
	if _, err := c.read(args[0]); err != nil {
		return err
	}
	size := int64(len(c.value))
	position := func(i int64) int64 {
		if i < 0 {
			return max(0, size+i)
		}
		return i
	}
	first, last := position(start), min(position(end), size-1)
	if first > last || end < start && start < 0 {
		c.bulk(nil)
	} else {
		c.bulk(c.value[first : last+1])
	}
	return nil
}

func (c *conn) appendCommand(args [][]byte) error {
	e, err := c.read(args[0])
	if err != nil {
		return err
	}
	return c.overwrite(args[0], e, int64(len(c.value)), args[1])
}

func (c *conn) setRange(args [][]byte) error {
	offset, ok := parseInt(args[1])
	switch {
	case !ok:
		return errNotInteger
	case offset < 0:
		return replyError("ERR offset is out of range")
	}
	e, err := c.read(args[0])
	if err != nil || len(args[2]) == 0 {
		c.out.Int(int64(len(c.value)))
		return err
	}
	return c.overwrite(args[0], e, offset, args[2])
}

// overwrite stores c.value with text at an offset, and replies with the new length.
func (c *conn) overwrite(key []byte, e keyspace.Entry, offset int64, text []byte) error {
	if offset > int64(c.server.MaxRequestBytes-len(text)) {
		return errTooLong
	}
	if missing := int(offset) + len(text) - len(c.value); missing > 0 {
		c.value = append(c.value, make([]byte, missing)...)
	}
	copy(c.value[offset:], text)
	c.tx.Set(key, c.value, e.Expires)
	return c.integer(len(c.value))
}
