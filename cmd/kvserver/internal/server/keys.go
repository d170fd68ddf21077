package server

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

var keyCommands = []command{
	{name: "get", least: 1, most: 1, access: reads, run: (*conn).get, lookup: keyspace.String},
	{name: "mget", least: 1, most: many, access: reads, run: (*conn).mget},
	{name: "exists", least: 1, most: many, access: reads, run: (*conn).exists},
	{name: "type", least: 1, most: 1, access: reads, run: (*conn).typeCommand},
	{name: "set", least: 2, most: many, access: writes, run: (*conn).set},
	{name: "mset", least: 2, most: many, access: writes, run: (*conn).mset},
	{name: "del", least: 1, most: many, access: writes, run: (*conn).del},
	{name: "incr", least: 1, most: 1, access: writes, run: (*conn).incr},
	{name: "incrby", least: 2, most: 2, access: writes, run: (*conn).incr},
}

var typeNames = map[keyspace.Kind]string{
	keyspace.None: "none", keyspace.String: "string", keyspace.Bloom: "MBbloom--", keyspace.Cuckoo: "MBbloomCF",
}

// read leaves a string's value in c.value.
func (c *conn) read(key []byte) (found bool, err error) {
	c.value, found, err = c.tx.Get(c.value[:0], key)
	return found, err
}

func (c *conn) bulkOrNull(value []byte, found bool) {
	if found {
		c.bulk(value)
	} else {
		c.out.Null()
	}
}

func (c *conn) get(args [][]byte) error {
	found, err := c.read(args[0])
	c.bulkOrNull(c.value, found)
	return err
}

func (c *conn) mget(args [][]byte) error {
	c.out.Array(len(args))
	return c.tx.GetMany(args, func(value []byte, _ bool) bool {
		c.bulkOrNull(value, value != nil)
		return c.hasRoom(0)
	})
}

// existing returns the keys that hold something.
func (c *conn) existing(keys [][]byte) ([][]byte, error) {
	found := keys[:0]
	for _, key := range keys {
		kind, err := c.tx.Kind(key)
		if err != nil {
			return nil, err
		}
		if kind != keyspace.None {
			found = append(found, key)
		}
	}
	return found, nil
}

func (c *conn) exists(args [][]byte) error {
	keys, err := c.existing(args)
	c.out.Int(int64(len(keys)))
	return err
}

// del reads before it writes, so that a failed read leaves nothing half done.
func (c *conn) del(args [][]byte) error {
	slices.SortFunc(args, bytes.Compare)
	keys, err := c.existing(slices.CompactFunc(args, bytes.Equal))
	for _, key := range keys {
		c.tx.Delete(key)
	}
	c.out.Int(int64(len(keys)))
	return err
}

func (c *conn) typeCommand(args [][]byte) error {
	kind, err := c.tx.Kind(args[0])
	c.out.Simple(typeNames[kind])
	return err
}

func (c *conn) set(args [][]byte) (err error) {
	var nx, xx, get, found bool
	for _, option := range args[2:] {
		switch word := lower(option); {
		case word == "nx" && !xx:
			nx = true
		case word == "xx" && !nx:
			xx = true
		case word == "get":
			get = true
		case slices.Contains([]string{"ex", "px", "exat", "pxat", "keepttl"}, word):
			return refusal("ERR expiry is not supported")
		default:
			return errSyntax
		}
	}
	key := args[0]
	switch err = keyspace.CheckKey(key); {
	case err != nil:
	case get:
		found, err = c.read(key)
	case nx || xx:
		var kind keyspace.Kind
		kind, err = c.tx.Kind(key)
		found = kind != keyspace.None
	}
	if err != nil {
		return err
	}
	skip := nx && found || xx && !found
	if !skip {
		c.tx.Set(key, args[1])
	}
	if get || skip {
		c.bulkOrNull(c.value, get && found)
		return nil
	}
	return c.ok()
}

func (c *conn) mset(args [][]byte) error {
	if len(args)%2 != 0 {
		return errArity
	}
	for pair := range slices.Chunk(args, 2) {
		if err := keyspace.CheckKey(pair[0]); err != nil {
			return err
		}
	}
	for pair := range slices.Chunk(args, 2) {
		c.tx.Set(pair[0], pair[1])
	}
	return c.ok()
}

func (c *conn) incr(args [][]byte) error {
	var ok bool
	n, step := int64(0), int64(1)
	if len(args) == 2 {
		if step, ok = parseInt(args[1]); !ok {
			return errNotInteger
		}
	}
	if err := keyspace.CheckKey(args[0]); err != nil {
		return err
	}
	found, err := c.read(args[0])
	if err != nil {
		return err
	}
	if found {
		if n, ok = parseInt(c.value); !ok {
			return errNotInteger
		}
	}
	sum := n + step
	if (sum < n) != (step < 0) {
		return refusal("ERR increment or decrement would overflow")
	}
	c.tx.Set(args[0], strconv.AppendInt(nil, sum, 10))
	c.out.Int(sum)
	return nil
}
