package server

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

var keyCommands = []command{
	{name: "get", minArgs: 1, maxArgs: 1, access: reads, keys: stringKey, run: (*conn).get, returnsValues: always, lookup: keyspace.String},
	{name: "mget", minArgs: 1, maxArgs: unlimited, access: reads, keys: keyList, run: (*conn).mget, returnsValues: always},
	{name: "exists", minArgs: 1, maxArgs: unlimited, access: reads, keys: keyList, run: (*conn).exists},
	{name: "type", minArgs: 1, maxArgs: 1, access: reads, keys: stringKey, run: (*conn).typeCommand},
	{name: "set", minArgs: 2, maxArgs: unlimited, access: writes, keys: stringKey, run: (*conn).set, check: checkSet, returnsValues: setReturnsValue},
	{name: "mset", minArgs: 2, maxArgs: unlimited, access: writes, keys: keyValues, run: (*conn).mset},
	{name: "del", minArgs: 1, maxArgs: unlimited, access: writes, keys: keyList, run: (*conn).del},
	{name: "incr", minArgs: 1, maxArgs: 1, access: writes, keys: stringKey, run: (*conn).incr},
	{name: "incrby", minArgs: 2, maxArgs: 2, access: writes, keys: stringKey, run: (*conn).incr},
}

var typeNames = map[keyspace.Kind]string{
	keyspace.None: "none", keyspace.String: "string", keyspace.Bloom: "MBbloom--", keyspace.Cuckoo: "MBbloomCF",
}

// read reads a string's value into c.value.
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
		return c.reserveReply(0) && c.tx.Interrupted() == nil
	})
}

// existing appends the keys that hold something, sorted and with their repeats. It
// looks each distinct key up once.
func (c *conn) existing(found, keys [][]byte) ([][]byte, error) {
	slices.SortFunc(keys, bytes.Compare)
	kind := keyspace.None
	for i, key := range keys {
		if i == 0 || !bytes.Equal(key, keys[i-1]) {
			var err error
			kind, err = c.tx.Kind(key)
			if err := cmp.Or(err, c.tx.Interrupted()); err != nil {
				return nil, err
			}
		}
		if kind != keyspace.None {
			found = append(found, key)
		}
	}
	return found, nil
}

func (c *conn) exists(args [][]byte) error {
	var few [4][]byte
	keys, err := c.existing(few[:0], args)
	c.out.Int(int64(len(keys)))
	return err
}

// del reads before it writes, so that a failed read leaves nothing half done.
func (c *conn) del(args [][]byte) error {
	var few [4][]byte
	keys, err := c.existing(few[:0], args)
	keys = slices.CompactFunc(keys, bytes.Equal)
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

// setOptions are the options of SET.
type setOptions struct{ nx, xx, get bool }

func parseSetOptions(words [][]byte) (o setOptions, err error) {
	for _, word := range words {
		switch lower(word) {
		case "nx":
			o.nx = true
		case "xx":
			o.xx = true
		case "get":
			o.get = true
		case "ex", "px", "exat", "pxat", "keepttl":
			return o, replyError("ERR expiry is not supported")
		default:
			return o, errSyntax
		}
	}
	return o, nil
}

func checkSet(_ *conn, args [][]byte) error {
	_, err := parseSetOptions(args[2:])
	return err
}

func setReturnsValue(args [][]byte) bool { return indexOf(args[2:], "get") >= 0 }

func (c *conn) set(args [][]byte) error {
	o, err := parseSetOptions(args[2:])
	if err != nil {
		return err
	}
	if o.nx && o.xx {
		return errSyntax
	}
	key, found := args[0], false
	if err := keyspace.CheckKey(key); err != nil {
		return err
	}
	if o.get {
		found, err = c.read(key)
	} else if o.nx || o.xx {
		var kind keyspace.Kind
		kind, err = c.tx.Kind(key)
		found = kind != keyspace.None
	}
	if err != nil {
		return err
	}
	skip := o.nx && found || o.xx && !found
	if o.get || skip {
		c.bulkOrNull(c.value, o.get && found)
	} else {
		c.out.Simple("OK")
	}
	if !skip && !c.memory.exhausted { // without room for the old value, SET runs again
		c.tx.Set(key, args[1])
	}
	return nil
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
		step, ok = parseInt(args[1])
		if !ok {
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
		n, ok = parseInt(c.value)
		if !ok {
			return errNotInteger
		}
	}
	sum := n + step
	if (sum < n) != (step < 0) {
		return replyError("ERR increment or decrement would overflow")
	}
	c.tx.Set(args[0], strconv.AppendInt(nil, sum, 10))
	c.out.Int(sum)
	return nil
}
