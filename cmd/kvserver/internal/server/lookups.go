package server

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

// maxLookups bounds the requests in a run.
const maxLookups = 256

// lookups is a run of pipelined GETs, or of BF.EXISTS or CF.EXISTS for one
// filter. Answering them together overlaps their waits for memory and disk.
type lookups struct {
	cmd     *command
	filter  *keyspace.Filter // nil for GETs
	key     []byte           // of the filter
	items   [][]byte         // or the keys to get
	fitted  int              // how many of this run's GETs the last batch took
	answers []bool
}

// deferLookup adds a request to the run, if it can join it or start one.
func (c *conn) deferLookup(r *request) bool {
	if r.cmd == nil || r.cmd.lookup == keyspace.None || c.multi != nil {
		return false
	}
	l := &c.lookups
	if len(l.items) == 0 && !c.startRun(r) {
		return false
	}
	if r.cmd != l.cmd || len(l.items) == maxLookups || l.filter != nil && !bytes.Equal(r.args[1], l.key) {
		return false
	}
	l.items = append(l.items, r.args[len(r.args)-1])
	return true
}

// startRun reports false if there is no filter to ask. Run alone, the request
// then gets its error or its "no".
func (c *conn) startRun(r *request) bool {
	l := &c.lookups
	if l.cmd = r.cmd; r.cmd.lookup == keyspace.String {
		return true
	}
	if c.tx.Read() != nil {
		return false
	}
	l.key = r.args[1]
	l.filter, _ = c.tx.Filter(l.key, r.cmd.lookup)
	return l.filter != nil
}

// answerLookups answers all of a filter's run, which cannot outlast the Tx. Of
// GETs it answers one at least, and leaves those that the batch has no room for.
func (c *conn) answerLookups() {
	l := &c.lookups
	done := len(l.items)
	if l.filter == nil {
		// Large values fill a batch early, and the keys left over are prefetched in vain.
		done = c.answerGets(l.items[:min(len(l.items), cmp.Or(2*l.fitted, maxLookups))])
		if l.fitted = done; done == len(l.items) {
			l.fitted = 0
		}
	} else {
		for _, found := range c.ask(l.filter, l.items) {
			c.out.Flag(found)
			c.endReply(true)
		}
	}
	l.filter, l.key, l.items = nil, nil, slices.Delete(l.items, 0, done)
}

func (c *conn) answerGets(keys [][]byte) (done int) {
	var err error
	if len(keys) > 1 && c.tx.Read() == nil {
		err = c.tx.GetMany(keys, func(value []byte, wrongType bool) bool {
			if done++; wrongType {
				c.fail(errWrongType)
			} else {
				c.bulkOrNull(value, value != nil)
			}
			c.endReply(true)
			return !c.closing && !c.batchIsFull()
		})
	}
	if done == 0 || err != nil { // run alone, a key that cannot be read fails no other
		c.call(c.lookups.cmd, keys[done:done+1])
		c.endReply(true)
		done++
	}
	return done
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
