package server

import (
	"cmp"
	"math"
	"slices"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
	"github.com/siftkv/siftkv/filter"
)

var bloomCommands = []command{
	{name: "bf.reserve", least: 3, most: many, access: writes, run: (*conn).bloomReserve},
	{name: "bf.add", least: 2, most: 2, access: writes, run: (*conn).bloomAdd},
	{name: "bf.madd", least: 2, most: many, access: writes, run: (*conn).bloomMAdd},
	{name: "bf.insert", least: 3, most: many, access: writes, run: (*conn).bloomInsert},
	{name: "bf.exists", least: 2, most: 2, access: reads, run: existsCommand(keyspace.Bloom, false), lookup: keyspace.Bloom},
	{name: "bf.mexists", least: 2, most: many, access: reads, run: existsCommand(keyspace.Bloom, true)},
	{name: "bf.card", least: 1, most: 1, access: reads, run: (*conn).bloomCard},
	{name: "bf.info", least: 1, most: many, access: reads, run: (*conn).bloomInfo},
}

var defaultBloom = keyspace.Shape{Rate: 0.01, Capacity: 100, Expansion: 2}

const (
	maxBloomRate = 0.25

	errBloomFull = refusal("ERR non scaling filter is full")
)

func (c *conn) bloomReserve(args [][]byte) (err error) {
	if len(args) > 6 {
		return errArity
	}
	shape, options := defaultBloom, args[3:]
	if shape.Rate, err = parseRate(args[1], "ERR bad error rate", "ERR error rate must be in the range (0.000000, 1.000000)"); err != nil {
		return err
	}
	if shape.Capacity, err = intIn(args[2], 1, maxCapacity, "ERR bad capacity", "ERR capacity must be in the range [1, 1073741824]"); err != nil {
		return err
	}
	fixed := indexOf(options, "nonscaling") >= 0
	if fixed {
		shape.Expansion = 0
	}
	if i := indexOf(options, "expansion"); i >= 0 {
		if i+1 == len(options) {
			return refusal("ERR no expansion")
		}
		switch shape.Expansion, err = intIn(options[i+1], math.MinInt64, math.MaxInt64, "ERR bad expansion", ""); {
		case err != nil:
			return err
		case fixed && shape.Expansion != 0:
			return refusal("Nonscaling filters cannot expand")
		case shape.Expansion < 0 || shape.Expansion > maxExpansion:
			return refusal("ERR expansion must be in the range [0, 32768]")
		}
	}
	return c.reserve(args[0], keyspace.Bloom, shape)
}

func indexOf(args [][]byte, word string) int {
	return slices.IndexFunc(args, func(arg []byte) bool { return is(arg, word) })
}

func (c *conn) bloomAdd(args [][]byte) error {
	f, err := c.findOrCreate(args[0], keyspace.Bloom, &defaultBloom)
	if err == nil {
		c.bloomAddItem(f, args[1])
	}
	return err
}

// bloomAddItem writes one item's reply, and reports whether the filter is full.
func (c *conn) bloomAddItem(f *keyspace.Filter, item []byte) (full bool) {
	stored, err := c.tx.Add(f, filter.Hash(item))
	switch {
	case err == nil:
		c.out.Flag(stored)
	case cannotGrow(err, f.Bloom.Options().Expansion):
		c.fail(errBloomFull)
		return true
	default:
		c.fail(refusal("ERR problem inserting into filter"))
	}
	return false
}

func (c *conn) bloomMAdd(args [][]byte) error {
	return c.bloomAddAll(args[0], insertion{&defaultBloom, args[1:]})
}

func (c *conn) bloomAddAll(key []byte, in insertion) error {
	f, err := c.findOrCreate(key, keyspace.Bloom, in.shape)
	if err != nil {
		return err
	}
	start := len(c.out.Buf)
	c.out.Array(len(in.items))
	first := len(c.out.Buf)
	for i, item := range in.items {
		c.warm(f, in.items, i)
		if c.bloomAddItem(f, item) { // the array ends here, so its length was wrong
			elements := slices.Clone(c.out.Buf[first:])
			c.out.Buf = c.out.Buf[:start]
			c.out.Array(i + 1)
			c.out.Buf = append(c.out.Buf, elements...)
			break
		}
	}
	return nil
}

func (c *conn) bloomInsert(args [][]byte) error {
	shape, fixed := defaultBloom, false
	in, err := parseInsert(args[1:], &shape, func(word string, rest [][]byte) (used int, err error) {
		switch word {
		case "nonscaling":
			fixed = true
			return 0, nil
		case "capacity":
			shape.Capacity, err = intIn(rest[0], 1, maxCapacity, errBadCapacity, errBadCapacity)
		case "error":
			shape.Rate, err = parseRate(rest[0], "Bad error rate", "Bad error rate")
		case "expansion":
			shape.Expansion, err = intIn(rest[0], 0, maxExpansion, "Bad expansion", "Bad expansion")
		default:
			err = errUnknownOption
		}
		return 1, err
	})
	if err != nil {
		return err
	}
	if fixed {
		shape.Expansion = 0
	}
	return c.bloomAddAll(args[0], in)
}

func (c *conn) bloomCard(args [][]byte) error {
	f, err := c.find(args[0], keyspace.Bloom)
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
	f, err := c.findOrCreate(args[0], keyspace.Bloom, nil)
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
		return refusal("Invalid information value")
	case c.out.RESP3:
		c.infoReply(names[i:i+1], values[i:i+1])
	default:
		c.out.Array(1)
		c.intOrNull(values[i])
	}
	return nil
}
