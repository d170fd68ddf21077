package server

import (
	"cmp"
	"math"
	"slices"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
	"github.com/siftkv/siftkv/filter"
)

var defaultBloom = keyspace.Params{Rate: 0.01, Capacity: 100, Expansion: 2}

const (
	maxBloomRate = 0.25

	errBloomFull = replyError("ERR non scaling filter is full")
)

func (c *conn) bloomReserve(args [][]byte) (err error) {
	if len(args) > 6 {
		return errArity
	}
	params, options := defaultBloom, args[3:]
	params.Rate, err = parseRate(args[1], "ERR bad error rate", "ERR error rate must be in the range (0.000000, 1.000000)")
	if err != nil {
		return err
	}
	params.Capacity, err = intIn(args[2], 1, maxCapacity, "ERR bad capacity", "ERR capacity must be in the range [1, 1073741824]")
	if err != nil {
		return err
	}
	nonScaling := indexOf(options, "nonscaling") >= 0
	if nonScaling {
		params.Expansion = 0
	}
	if i := indexOf(options, "expansion"); i >= 0 {
		if i+1 == len(options) {
			return replyError("ERR no expansion")
		}
		params.Expansion, err = intIn(options[i+1], math.MinInt64, math.MaxInt64, "ERR bad expansion", "")
		switch {
		case err != nil:
			return err
		case nonScaling && params.Expansion != 0:
			return replyError("Nonscaling filters cannot expand")
		case params.Expansion < 0 || params.Expansion > maxExpansion:
			return replyError("ERR expansion must be in the range [0, 32768]")
		}
	}
	return c.reserveFilter(args[0], keyspace.Bloom, params)
}

func indexOf(args [][]byte, word string) int {
	return slices.IndexFunc(args, func(arg []byte) bool { return isWord(arg, word) })
}

func (c *conn) bloomAdd(args [][]byte) error {
	f, err := c.findOrCreateFilter(args[0], keyspace.Bloom, &defaultBloom)
	if err == nil {
		c.bloomAddItem(f, args[1])
	}
	return err
}

// bloomAddItem adds an item, writes its reply, and reports whether the filter is full.
func (c *conn) bloomAddItem(f *keyspace.Filter, item []byte) (full bool) {
	stored, err := c.tx.Add(f, filter.Hash(item))
	switch {
	case err == nil:
		c.out.Bool(stored)
	case cannotGrow(err, f.Bloom.Options().Expansion):
		c.fail(errBloomFull)
		return true
	default:
		c.fail(replyError("ERR problem inserting into filter"))
	}
	return false
}

func (c *conn) bloomMAdd(args [][]byte) error {
	return c.bloomAddAll(args[0], insertion{&defaultBloom, args[1:]})
}

func (c *conn) bloomAddAll(key []byte, in insertion) error {
	f, err := c.findOrCreateFilter(key, keyspace.Bloom, in.params)
	if err != nil {
		return err
	}
	start := len(c.out.Buf)
	replies := 0
	for full := false; !full && replies < len(in.items); replies++ { // a full filter ends the reply early
		if err := c.beforeAdd(f, in.items, replies); err != nil {
			return err
		}
		full = c.bloomAddItem(f, in.items[replies])
	}
	c.out.InsertArray(start, replies)
	return nil
}

func (c *conn) bloomInsert(args [][]byte) error {
	in, err := parseBloomInsert(args)
	if err != nil {
		return err
	}
	return c.bloomAddAll(args[0], in)
}

func parseBloomInsert(args [][]byte) (insertion, error) {
	params, nonScaling := defaultBloom, false
	in, err := parseInsert(args[1:], &params, func(word string, rest [][]byte) (used int, err error) {
		switch word {
		case "nonscaling":
			nonScaling = true
			return 0, nil
		case "capacity":
			params.Capacity, err = intIn(rest[0], 1, maxCapacity, errBadCapacity, errBadCapacity)
		case "error":
			params.Rate, err = parseRate(rest[0], "Bad error rate", "Bad error rate")
		case "expansion":
			params.Expansion, err = intIn(rest[0], 0, maxExpansion, "Bad expansion", "Bad expansion")
		default:
			err = errUnknownOption
		}
		return 1, err
	})
	if nonScaling {
		params.Expansion = 0
	}
	return in, err
}

func (c *conn) bloomCard(args [][]byte) error {
	f, err := c.findFilter(args[0], keyspace.Bloom)
	if f == nil {
		c.out.Int(0)
	} else {
		c.out.Int(int64(f.Bloom.Len()))
	}
	return err
}

func (c *conn) bloomInfo(args [][]byte) error {
	if len(args) > 2 {
		return errArity
	}
	f, err := c.findOrCreateFilter(args[0], keyspace.Bloom, nil)
	if err != nil {
		return err
	}
	b := f.Bloom
	names := []string{"Capacity", "Size", "Number of filters", "Number of items inserted", "Expansion rate"}
	values := []int64{int64(b.Capacity()), b.Size(), int64(b.Layers()), int64(b.Len()), int64(cmp.Or(b.Options().Expansion, -1))}
	if len(args) == 1 {
		c.infoReply(names, values)
		return nil
	}
	switch i := slices.Index([]string{"capacity", "size", "filters", "items", "expansion"}, lower(args[1])); {
	case i < 0:
		return replyError("Invalid information value")
	case c.out.RESP3:
		c.infoReply(names[i:i+1], values[i:i+1])
	default:
		c.out.Array(1)
		c.intOrNull(values[i])
	}
	return nil
}
