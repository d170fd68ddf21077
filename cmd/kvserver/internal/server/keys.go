package server

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

// This file holds the commands that work on a key of any kind.

var typeNames = map[keyspace.Kind]string{
	keyspace.None: "none", keyspace.String: "string", keyspace.Bloom: "MBbloom--", keyspace.Cuckoo: "MBbloomCF",
}

// existing appends the keys that hold something, sorted and with their repeats. It
// looks each distinct key up once.
func (c *conn) existing(found, keys [][]byte) ([][]byte, error) {
	slices.SortFunc(keys, bytes.Compare)
	var e keyspace.Entry
	for i, key := range keys {
		if i == 0 || !bytes.Equal(key, keys[i-1]) {
			var err error
			e, err = c.tx.Lookup(key)
			if err := cmp.Or(err, c.tx.Interrupted()); err != nil {
				return nil, err
			}
		}
		if e.Exists() {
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
	e, err := c.tx.Lookup(args[0])
	c.out.Simple(typeNames[e.Kind])
	return err
}

func (c *conn) mustExist(key []byte) error {
	e, err := c.tx.Lookup(key)
	if err == nil && !e.Exists() {
		return replyError("ERR no such key")
	}
	return err
}

func (c *conn) rename(args [][]byte) error {
	c.out.Simple("OK")
	if err := c.mustExist(args[0]); err != nil || bytes.Equal(args[0], args[1]) {
		return err
	}
	return c.tx.Rename(args[0], args[1])
}

func (c *conn) renameNX(args [][]byte) error {
	if err := c.mustExist(args[0]); err != nil {
		return err
	}
	if target, err := c.tx.Lookup(args[1]); err != nil || target.Exists() {
		c.out.Int(0)
		return err
	}
	c.out.Int(1)
	return c.tx.Rename(args[0], args[1])
}

// flush is the same with ASYNC and SYNC: it is quick, and the space comes back later.
func (c *conn) flush(args [][]byte) error {
	if len(args) > 1 || len(args) == 1 && !isWord(args[0], "async") && !isWord(args[0], "sync") {
		return errSyntax
	}
	c.tx.DeleteAll()
	return c.ok()
}

func (c *conn) memoryUsage(args [][]byte) error {
	for option := range slices.Chunk(args[1:], 2) {
		if len(option) == 1 || !isWord(option[0], "samples") {
			return errSyntax
		}
		if _, err := intIn(option[1], 0, math.MaxInt64, errNotInteger, errSyntax); err != nil {
			return err
		}
	}
	size, err := c.tx.Size(args[0])
	c.intOrNull(cmp.Or(size, -1))
	return err
}
