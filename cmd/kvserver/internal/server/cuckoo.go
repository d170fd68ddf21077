package server

import (
	"fmt"
	"math"
	"slices"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
	"github.com/siftkv/siftkv/filter"
)

var cuckooCommands = []command{
	{name: "cf.reserve", least: 2, most: many, access: writes, run: (*conn).cuckooReserve},
	{name: "cf.add", least: 2, most: 2, access: writes, run: cuckooAdd(false)},
	{name: "cf.addnx", least: 2, most: 2, access: writes, run: cuckooAdd(true)},
	{name: "cf.insert", least: 3, most: many, access: writes, run: cuckooInsert(false)},
	{name: "cf.insertnx", least: 3, most: many, access: writes, run: cuckooInsert(true)},
	{name: "cf.del", least: 2, most: 2, access: writes, run: (*conn).cuckooDel},
	{name: "cf.exists", least: 2, most: 2, access: reads, run: existsCommand(keyspace.Cuckoo, false), lookup: keyspace.Cuckoo},
	{name: "cf.mexists", least: 2, most: many, access: reads, run: existsCommand(keyspace.Cuckoo, true)},
	{name: "cf.count", least: 2, most: 2, access: reads, run: (*conn).cuckooCount},
	{name: "cf.info", least: 1, most: 1, access: reads, run: (*conn).cuckooInfo},
}

// No command sets a cuckoo filter's rate, so it has a Bloom filter's default.
var defaultCuckoo = keyspace.Shape{Rate: 0.01, Capacity: 1024, Expansion: 1, BucketSize: 2, MaxKicks: 20}

const maxCuckooLayers = 32

func (c *conn) cuckooReserve(args [][]byte) (err error) {
	if len(args)%2 != 0 {
		return errArity
	}
	shape := defaultCuckoo
	if shape.Capacity, err = intIn(args[1], math.MinInt64, math.MaxInt64, errBadCapacity, ""); err != nil {
		return err
	}
	for _, option := range []struct {
		name        string
		value       *int64
		least, most int64
	}{
		{"MAXITERATIONS", &shape.MaxKicks, 1, 65535},
		{"BUCKETSIZE", &shape.BucketSize, 1, 255},
		{"EXPANSION", &shape.Expansion, 0, maxExpansion},
	} {
		for pair := range slices.Chunk(args[2:], 2) {
			if !is(pair[0], option.name) {
				continue
			}
			outside := fmt.Sprintf("%s: value must be in the range [%d, %d]", option.name, option.least, option.most)
			if *option.value, err = intIn(pair[1], option.least, option.most, refusal("Couldn't parse "+option.name), refusal(outside)); err != nil {
				return err
			}
			break
		}
	}
	if shape.Capacity < 2*shape.BucketSize || shape.Capacity > maxCapacity {
		return refusal("Capacity must be in the range [2 * BUCKETSIZE, 1073741824]")
	}
	return c.reserve(args[0], keyspace.Cuckoo, shape)
}

// cuckooForAdding returns the filter that a command may add to.
func (c *conn) cuckooForAdding(key []byte, shape *keyspace.Shape) (*keyspace.Filter, error) {
	f, err := c.findOrCreate(key, keyspace.Cuckoo, shape)
	if err == nil && f.Cuckoo.Layers() >= maxCuckooLayers {
		return nil, refusal("Maximum expansions reached")
	}
	return f, err
}

func (c *conn) cuckooAddItem(f *keyspace.Filter, item []byte, onlyNew bool) (stored bool, err error) {
	hash := filter.Hash(item)
	if onlyNew && f.Cuckoo.MayContainHash(hash) {
		return false, nil
	}
	return c.tx.Add(f, hash)
}

func cuckooAdd(onlyNew bool) func(*conn, [][]byte) error {
	return func(c *conn, args [][]byte) error {
		f, err := c.cuckooForAdding(args[0], &defaultCuckoo)
		if err != nil {
			return err
		}
		switch stored, err := c.cuckooAddItem(f, args[1], onlyNew); {
		case err == nil:
			c.out.Flag(stored)
			return nil
		case cannotGrow(err, f.Cuckoo.Options().Expansion):
			return refusal("Filter is full")
		}
		return refusal("ERR Insufficient memory")
	}
}

func cuckooInsert(onlyNew bool) func(*conn, [][]byte) error {
	return func(c *conn, args [][]byte) error {
		shape := defaultCuckoo
		in, err := parseInsert(args[1:], &shape, func(word string, rest [][]byte) (used int, err error) {
			if word != "capacity" {
				return 0, errUnknownOption
			}
			shape.Capacity, err = intIn(rest[0], 2*shape.BucketSize, maxCapacity,
				errBadCapacity, "Capacity must be in the range [cf-bucket-size * 2, 1073741824]")
			return 1, err
		})
		if err != nil {
			return err
		}
		f, err := c.cuckooForAdding(args[0], in.shape)
		if err != nil {
			return err
		}
		c.out.Array(len(in.items))
		for i, item := range in.items {
			c.warm(f, in.items, i)
			switch stored, err := c.cuckooAddItem(f, item, onlyNew); {
			case c.out.RESP3 && !onlyNew:
				c.out.Flag(stored)
			case err != nil:
				c.out.Int(-1)
			case stored:
				c.out.Int(1)
			default:
				c.out.Int(0)
			}
		}
		return nil
	}
}

func (c *conn) cuckooDel(args [][]byte) error {
	f, err := c.tx.Filter(args[0], keyspace.Cuckoo)
	if err != nil {
		return err
	}
	if f == nil {
		return refusal("Not found")
	}
	c.out.Flag(c.tx.Remove(f, filter.Hash(args[1])))
	return nil
}

func (c *conn) cuckooCount(args [][]byte) error {
	f, err := c.tx.Filter(args[0], keyspace.Cuckoo)
	if f == nil {
		c.out.Int(0)
	} else {
		c.out.Int(int64(f.Cuckoo.Count(args[1])))
	}
	return err
}

func (c *conn) cuckooInfo(args [][]byte) error {
	f, err := c.findOrCreate(args[0], keyspace.Cuckoo, nil)
	if err != nil {
		return err
	}
	cf, options := f.Cuckoo, f.Cuckoo.Options()
	c.infoReply([]string{
		"Size", "Number of buckets", "Number of filters", "Number of items inserted",
		"Number of items deleted", "Bucket size", "Expansion rate", "Max iterations",
	}, []int64{
		cf.Size(), int64(cf.Buckets()), int64(cf.Layers()), int64(cf.Len()),
		cf.Deletes(), int64(options.BucketSize), int64(options.Expansion), int64(options.MaxKicks),
	})
	return nil
}
