package server

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

const (
	// maxLookups limits the requests in one group of lookups.
	maxLookups = 256
	// itemGroupSize is how many of a command's items are prefetched together.
	itemGroupSize = 64
)

// lookups is a group of consecutive pipelined GETs or INCRs, or of BF.EXISTS or
// CF.EXISTS on one filter. Answering them together overlaps their waits for memory
// and disk.
type lookups struct {
	cmd       *command
	filter    *keyspace.Filter // nil for strings
	filterKey []byte
	items     [][]byte // the items to look up, or the keys to get
	lastFit   int      // how many of this group's GETs fitted in the last batch
	answers   []bool
}

// deferLookup adds a request to the group, if it can join the group or start one.
func (c *conn) deferLookup(r *request) bool {
	if r.cmd == nil || r.cmd.lookup == keyspace.None || c.multi != nil {
		return false
	}
	l := &c.lookups
	if len(l.items) == 0 && !c.startLookups(r) {
		return false
	}
	if r.cmd != l.cmd || len(l.items) == maxLookups || l.filter != nil && !bytes.Equal(r.args[0], l.filterKey) {
		return false
	}
	l.items = append(l.items, r.args[len(r.args)-1])
	return true
}

// startLookups returns false if the request cannot be answered from a filter right
// now. It then runs alone, and waits or gets its error or its "no".
func (c *conn) startLookups(r *request) bool {
	l := &c.lookups
	l.cmd = r.cmd
	if r.cmd.lookup == keyspace.String {
		return true
	}
	if c.tx.Read() != nil || c.tx.Conflicts(keyspace.Keys{Names: r.args[:1]}, readsFilters) || !c.reserveReply(1) {
		return false
	}
	l.filterKey = r.args[0]
	l.filter, _ = c.tx.Filter(l.filterKey, r.cmd.lookup)
	return l.filter != nil
}

// answerLookups answers all of a filter's group, which cannot outlast the Tx. Of
// strings, it leaves those that the batch has no room for. It returns false as
// dispatch does.
func (c *conn) answerLookups() bool {
	l := &c.lookups
	done := len(l.items)
	c.meterCommand(l.cmd)
	switch {
	case l.cmd.access == writes:
		done = c.answerUpdates(l.items)
	case l.filter == nil:
		// Large values fill a batch early, and prefetching the other keys would be wasted.
		limit := cmp.Or(2*l.lastFit, maxLookups)
		done = c.answerGets(l.items[:min(len(l.items), limit)])
		l.lastFit = done
		if done == len(l.items) {
			l.lastFit = 0
		}
	default:
		for _, found := range c.mayContain(l.filter, l.items) {
			c.out.Bool(found)
			c.endReply(true)
		}
		c.meter.calls += int64(done)
		c.slice.spend(keyCost + done)
	}
	l.filter = nil
	l.filterKey = nil
	l.items = slices.Delete(l.items, 0, done)
	return done > 0
}

// answerUpdates runs commands that read and write one key each, after asking for all
// their keys at once. It returns how many it answered.
func (c *conn) answerUpdates(keys [][]byte) (done int) {
	more := true
	answer := func(i int) bool {
		if more = !c.batchIsFull() && c.dispatch(&request{cmd: c.lookups.cmd, args: keys[i : i+1]}); more {
			done++
		}
		return more
	}
	if len(keys) > 1 && !c.tx.WritesFailing() && c.tx.Write() == nil {
		c.tx.ForEachCounter(keys, answer)
	}
	for more && done < len(keys) {
		answer(done)
	}
	return done
}

// answerGets returns how many of the keys it answered.
func (c *conn) answerGets(keys [][]byte) (done int) {
	if len(keys) > 1 && c.tx.Read() == nil {
		err := c.tx.GetMany(keys, func(value []byte, wrongType bool) bool {
			if wrongType {
				c.fail(errWrongType)
			} else {
				c.valueOrNull(value, value != nil)
			}
			if c.endGet() {
				done++
			}
			return !c.batchIsFull()
		})
		c.meter.calls += int64(done)
		if err == nil {
			return done
		}
	}
	// A key that cannot be read runs alone, so that its error fails no other request.
	c.call(c.lookups.cmd, keys[done:done+1])
	if c.endGet() {
		done++
	}
	return done
}

func (c *conn) endGet() bool {
	c.reserveReply(0) // for a null or an error
	c.slice.spend(keyCost)
	return c.endReply(true)
}

// mayContain returns a filter's answers, which are valid until the next call. A nil
// filter is empty.
func (c *conn) mayContain(f *keyspace.Filter, items [][]byte) []bool {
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

// beforeAdd is called before items[i] is added. At the start of each group of items
// it checks whether to stop. It also looks the group up, so that the cache misses
// of its adds overlap.
func (c *conn) beforeAdd(f *keyspace.Filter, items [][]byte, i int) error {
	if i%itemGroupSize != 0 || len(items) == 1 {
		return nil
	}
	c.mayContain(f, items[i:min(i+itemGroupSize, len(items))])
	return c.tx.Interrupted()
}
