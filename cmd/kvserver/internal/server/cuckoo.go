package server

import (
	"fmt"
	"math"
	"slices"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
	"github.com/siftkv/siftkv/filter"
)

// No command sets a cuckoo filter's rate, so it uses the default rate of Bloom filters.
var defaultCuckoo = keyspace.Params{Rate: 0.01, Capacity: 1024, Expansion: 1, BucketSize: 2, MaxKicks: 20}

const maxCuckooLayers = 32

func (c *conn) cuckooReserve(args [][]byte) (err error) {
	if len(args)%2 != 0 {
		return errArity
	}
	params := defaultCuckoo
	params.Capacity, err = intIn(args[1], math.MinInt64, math.MaxInt64, errBadCapacity, "")
	if err != nil {
		return err
	}
	for _, option := range []struct {
		name      string
		value     *int64
		low, high int64
	}{
		{"MAXITERATIONS", &params.MaxKicks, 1, 65535},
		{"BUCKETSIZE", &params.BucketSize, 1, 255},
		{"EXPANSION", &params.Expansion, 0, maxExpansion},
	} {
		for pair := range slices.Chunk(args[2:], 2) {
			if !isWord(pair[0], option.name) {
				continue
			}
			outOfRange := fmt.Sprintf("%s: value must be in the range [%d, %d]", option.name, option.low, option.high)
			*option.value, err = intIn(pair[1], option.low, option.high, replyError("Couldn't parse "+option.name), replyError(outOfRange))
			if err != nil {
				return err
			}
			break
		}
	}
	if params.Capacity < 2*params.BucketSize || params.Capacity > maxCapacity {
		return replyError("Capacity must be in the range [2 * BUCKETSIZE, 1073741824]")
	}
	return c.reserveFilter(args[0], keyspace.Cuckoo, params)
}

// cuckooForAdding returns the filter to add to, unless it has too many layers.
func (c *conn) cuckooForAdding(key []byte, params *keyspace.Params) (*keyspace.Filter, error) {
	f, err := c.findOrCreateFilter(key, keyspace.Cuckoo, params)
	if err == nil && f.Cuckoo.Layers() >= maxCuckooLayers {
		return nil, replyError("Maximum expansions reached")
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
		stored, err := c.cuckooAddItem(f, args[1], onlyNew)
		switch {
		case err == nil:
			c.out.Bool(stored)
			return nil
		case cannotGrow(err, f.Cuckoo.Options().Expansion):
			return replyError("Filter is full")
		}
		return replyError("ERR Insufficient memory")
	}
}

func parseCuckooInsert(args [][]byte) (insertion, error) {
	params := defaultCuckoo
	return parseInsert(args[1:], &params, func(word string, rest [][]byte) (used int, err error) {
		if word != "capacity" {
			return 0, errUnknownOption
		}
		params.Capacity, err = intIn(rest[0], 2*params.BucketSize, maxCapacity,
			errBadCapacity, "Capacity must be in the range [cf-bucket-size * 2, 1073741824]")
		return 1, err
	})
}

func cuckooInsert(onlyNew bool) func(*conn, [][]byte) error {
	return func(c *conn, args [][]byte) error {
		in, err := parseCuckooInsert(args)
		if err != nil {
			return err
		}
		f, err := c.cuckooForAdding(args[0], in.params)
		if err != nil {
			return err
		}
		c.out.Array(len(in.items))
		for i, item := range in.items {
			if err := c.beforeAdd(f, in.items, i); err != nil {
				return err
			}
			stored, err := c.cuckooAddItem(f, item, onlyNew)
			switch {
			case c.out.RESP3 && !onlyNew:
				c.out.Bool(stored)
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
		return replyError("Not found")
	}
	c.out.Bool(c.tx.Remove(f, filter.Hash(args[1])))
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
	f, err := c.findOrCreateFilter(args[0], keyspace.Cuckoo, nil)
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
