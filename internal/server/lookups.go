package server

import (
	"bytes"

	"github.com/siftkv/siftkv/internal/keyspace"
)

// maxLookups bounds the items that a filter is asked about in one call.
const maxLookups = 256

// lookups is a run of pipelined BF.EXISTS or CF.EXISTS for one filter. Asking
// for them together overlaps their cache misses.
type lookups struct {
	filter  *keyspace.Filter
	kind    keyspace.Kind
	key     []byte
	items   [][]byte
	answers []bool
}

// deferLookup adds a request to the run, unless it has no filter to ask.
func (c *conn) deferLookup(kind keyspace.Kind, key, item []byte) bool {
	l := &c.lookups
	if l.filter == nil || kind != l.kind || !bytes.Equal(key, l.key) || len(l.items) == maxLookups {
		if c.answerLookups(); c.tx.Read() != nil {
			return false
		}
		f, err := c.tx.Filter(key, kind)
		if f == nil || err != nil {
			return false
		}
		l.filter, l.kind, l.key = f, kind, key
	}
	l.items = append(l.items, item)
	return true
}

// answerLookups must come before any other reply, and before the Tx moves on.
func (c *conn) answerLookups() {
	l := &c.lookups
	if l.filter == nil {
		return
	}
	for _, found := range c.ask(l.filter, l.items) {
		c.out.Flag(found)
		c.endReply(true)
	}
	clear(l.items)
	l.filter, l.key, l.items = nil, nil, l.items[:0]
}

// ask returns a filter's answers, valid until the next call. A nil filter is empty.
func (c *conn) ask(f *keyspace.Filter, items [][]byte) []bool {
	answers := c.lookups.answers[:0]
	switch {
	case f == nil:
		answers = append(answers, make([]bool, len(items))...)
	case f.Bloom != nil:
		answers = f.Bloom.MayContainMany(answers, items)
	default:
		answers = f.Cuckoo.MayContainMany(answers, items)
	}
	c.lookups.answers = answers
	return answers
}

// warm comes before the add of each item. Now and then it asks about the next few,
// for the sake of overlapping the cache misses that their adds would wait for.
func (c *conn) warm(f *keyspace.Filter, items [][]byte, i int) {
	const ahead = 64
	if i%ahead == 0 && len(items) > 1 {
		c.ask(f, items[i:min(i+ahead, len(items))])
	}
}
