package server

import (
	"errors"
	"slices"
	"time"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
	"github.com/siftkv/siftkv/kv"
)

// This file keeps one client's work from holding up the others. Short requests
// share a batch under the keyspace lock, until the batch's time slice is over. A
// long request runs detached: on the connection's own goroutine, with only its
// own keys locked.

// The cost of a request is an estimate of its longest running time. An argument,
// such as an item for a filter, costs 1.
const (
	keyCost      = 16  // a key may need a read from the disk
	maxShortCost = 256 // a request that costs more runs detached
	clockCost    = 128 // a batch reads the clock once per this much work
)

const (
	// abandonTimeout is how long requests go on running after the server is told to
	// stop, or after their client has closed its side of the connection. Such a
	// client may still be reading.
	abandonTimeout = 2 * time.Second
	// abandonPollInterval is how often a detached request checks on its client.
	abandonPollInterval = 100 * time.Millisecond

	// maxConflicts is how often a detached request may conflict before it locks all keys.
	maxConflicts = 3

	errAbandoned = replyError("ERR the request was canceled, because the connection is closing")
)

// workload describes a command, or all the commands of a transaction.
type workload struct {
	access        keyspace.Access
	cost          int
	returnsValues bool
	allKeys       bool
}

func (w *workload) add(cmd *command, args [][]byte) {
	w.access = max(w.access, cmd.access)
	w.returnsValues = w.returnsValues || cmd.returnsValues != nil && cmd.returnsValues(args)
	w.allKeys = w.allKeys || cmd.keys == allKeys
	switch {
	case cmd.slow:
		w.cost += maxShortCost + 1
	case cmd.keys == keyList || cmd.keys == keyValues && !cmd.blind:
		w.cost += keyCost * len(args)
	default:
		w.cost += keyCost + len(args)
	}
}

// execute runs a command and writes its reply. It returns false as dispatch does.
func (c *conn) execute(cmd *command, args [][]byte) bool {
	var work workload
	multi := c.multi
	isExec := multi != nil && cmd.name == "exec"
	if isExec {
		work = multi.work
		work.cost += len(c.watch.Keys())
	} else {
		work.add(cmd, args)
	}
	keys := func() keyspace.Keys {
		// Walking the keys needs no lock, unless the request also writes.
		keys := keyspace.Keys{All: work.allKeys && work.access == writes}
		if isExec {
			keys.Names = slices.Concat(multi.keys(), c.watch.Keys())
		} else {
			keys.Names = slices.Collect(cmd.eachKey(args))
		}
		return keys
	}

	detach := c.needsDetaching(work, isExec)
	wait := !detach && work.access >= readsFilters && c.begin(work.access) == nil &&
		c.tx.AnyKeyLocked() && c.tx.Conflicts(keys(), work.access)
	switch {
	case (detach || wait) && c.inLoop:
		return false
	case detach:
		c.callDetached(cmd, args, keys(), work.access)
	case wait:
		c.tx.AwaitKeys(keys(), work.access)
		c.call(cmd, args)
	default:
		c.call(cmd, args)
	}
	c.slice.spend(work.cost)
	if !c.endReply(work.access != keyspace.NoAccess || isExec) {
		c.multi = multi
		return false
	}
	if isExec {
		c.endTransaction()
	}
	return true
}

func (c *conn) needsDetaching(work workload, isExec bool) bool {
	switch {
	case work.cost > maxShortCost:
		return true
	case work.access != writes:
		return false
	case isExec && work.returnsValues: // its writes must be undone if a later reply has no room
		return true
	}
	return c.tx.WritesFailing() // a failed commit would fail the reads in the same batch
}

// callDetached commits the command's writes only if its whole reply has room.
//
// Its key locks keep out other writers, but not time: the store refuses the commit if
// a key that it read has expired meanwhile, and others have committed since. It then
// runs again, and in the end locks all keys, so that nobody else commits.
func (c *conn) callDetached(cmd *command, args [][]byte, keys keyspace.Keys, access keyspace.Access) {
	watch := abandonWatch{conn: c, nextPoll: time.Now().Add(abandonPollInterval)}
	multi := c.multi
	var err error
	for attempt := 1; ; attempt++ {
		c.tx.Detach(keys, access, watch.check)
		c.call(cmd, args)
		err = watch.err
		if err == nil && c.reserveReply(0) {
			err = c.tx.Commit()
		} else {
			c.tx.Abort()
		}
		if !errors.Is(err, kv.ErrConflict) || keys.All {
			break
		}
		c.out.Buf = c.out.Buf[:c.replyStart()]
		c.multi = multi
		keys.All = attempt == maxConflicts
	}
	if err != nil {
		c.out.Buf = c.out.Buf[:c.replyStart()]
		c.fail(err)
	}
	c.closing = c.closing || watch.err != nil
	c.rejoinLoop = time.Now().Add(loopPause)
}

// abandonWatch tells a detached request when nobody is waiting for it any more.
type abandonWatch struct {
	conn     *conn
	nextPoll time.Time
	closedAt time.Time // when the client was first seen to have closed its side
	err      error
}

func (w *abandonWatch) check() error {
	if w.err != nil || time.Until(w.nextPoll) > 0 {
		return w.err
	}
	w.nextPoll = time.Now().Add(abandonPollInterval)
	if w.closedAt.IsZero() && w.conn.socket.peerClosed() {
		w.closedAt = time.Now()
	}
	if w.conn.server.expired.Load() || !w.closedAt.IsZero() && time.Since(w.closedAt) >= abandonTimeout {
		w.err = errAbandoned
	}
	return w.err
}

// timeSlice limits how long one batch runs. It reads the clock only now and then,
// because that takes about as long as a lookup in a filter.
type timeSlice struct {
	end     time.Time
	cost    int // of the work since the clock was last read
	expired bool
}

func (s *timeSlice) start(length time.Duration) (now time.Time) {
	now = time.Now()
	*s = timeSlice{end: now.Add(length)}
	return now
}

func (s *timeSlice) spend(cost int) {
	s.cost += cost
	if s.cost >= clockCost {
		s.cost = 0
		s.expired = time.Until(s.end) <= 0
	}
}
