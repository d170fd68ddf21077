package server

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

// These account for the memory of a queued command, besides its arguments' bytes.
const (
	argOverheadBytes     = 24
	commandOverheadBytes = 32
)

// transaction is what a client has queued since MULTI. A nil one means that the
// client is not in MULTI; size, selectsDB0 and abort accept that.
type transaction struct {
	queue     []queuedCommand
	argBytes  int
	work      workload
	hasSelect bool // it has queued SELECT 0
	aborted   bool
}

type queuedCommand struct {
	cmd  *command
	args [][]byte
}

func (t *transaction) size() int {
	if t == nil {
		return 0
	}
	return t.argBytes + commandOverheadBytes*len(t.queue)
}

func (t *transaction) selectsDB0() bool { return t != nil && t.hasSelect }

func (t *transaction) abort() {
	if t != nil {
		*t = transaction{aborted: true}
	}
}

func (t *transaction) keys() (keys [][]byte) {
	for _, q := range t.queue {
		keys = slices.AppendSeq(keys, q.cmd.eachKey(q.args))
	}
	return keys
}

// transactionBytes returns the memory of the queued commands and the watched keys.
func (c *conn) transactionBytes() int { return c.multi.size() + c.watch.Bytes() }

func (c *conn) endTransaction() {
	c.multi = nil
	c.watch.Clear()
}

func (c *conn) watchCommand(keys [][]byte) error {
	if c.multi != nil {
		return replyError("ERR WATCH inside MULTI is not allowed")
	}
	size := 0
	for _, key := range keys {
		size += keyspace.WatchBytes(key)
	}
	if limit := c.server.MaxRequestBytes; size > limit-c.watch.Bytes() {
		return fmt.Errorf("watched keys may take %d bytes (--max-request)", limit)
	}
	if !c.reserveMoreInput(size) {
		return nil
	}
	for _, key := range keys {
		if err := cmp.Or(c.tx.Interrupted(), c.tx.Watch(&c.watch, key)); err != nil {
			return err
		}
	}
	return c.ok()
}

func (c *conn) unwatch([][]byte) error {
	if !c.executing { // EXEC needs the watch if it has to run again, and clears it at its end
		c.watch.Clear()
	}
	return c.ok()
}

func (c *conn) multiCommand([][]byte) error {
	if c.multi != nil {
		return replyError("ERR MULTI calls can not be nested")
	}
	c.multi = new(transaction)
	return c.ok()
}

func (c *conn) enqueue(cmd *command, args [][]byte) {
	t, size := c.multi, 0
	for _, arg := range args {
		size += len(arg) + argOverheadBytes
	}
	if err := c.checkQueueable(cmd, args, size); err != nil {
		t.abort()
		c.fail(err)
		return
	}
	if !t.aborted {
		if !c.reserveMoreInput(size + commandOverheadBytes) {
			return
		}
		copies := make([][]byte, len(args))
		for i, arg := range args {
			copies[i] = bytes.Clone(arg)
		}
		t.queue = append(t.queue, queuedCommand{cmd, copies})
		t.argBytes += size
		t.work.add(cmd, args)
	}
	c.out.Simple("QUEUED")
}

// checkQueueable refuses what Redis might run but kvserver cannot. If that failed
// only inside EXEC, the rest of the transaction would be applied without it.
func (c *conn) checkQueueable(cmd *command, args [][]byte, size int) error {
	if cmd.check != nil {
		if err := cmd.check(c, args); err != nil {
			return err
		}
	}
	switch t, s := c.multi, c.server; {
	case t.aborted:
	case len(t.queue) == s.MaxQueued:
		return fmt.Errorf("a transaction may queue %d commands (--max-queued)", s.MaxQueued)
	case size > s.MaxRequestBytes-t.argBytes:
		return fmt.Errorf("a transaction may queue %d bytes (--max-request)", s.MaxRequestBytes)
	}
	return cmd.checkKeys(args)
}

// exec is atomic because the Tx has its locks before the first command runs, and
// commits only between requests.
func (c *conn) exec([][]byte) error {
	t := c.multi
	c.multi = nil
	switch {
	case t == nil:
		return replyError("ERR EXEC without MULTI")
	case t.aborted:
		return replyError("EXECABORT Transaction discarded because of previous errors.")
	}
	if err := c.begin(t.work.access); err != nil {
		return err
	}
	if c.watch.Changed() {
		c.out.NullArray()
		return nil
	}
	c.executing = true
	defer func() { c.executing = false }()
	c.out.Array(len(t.queue))
	for _, q := range t.queue {
		c.call(q.cmd, q.args)
		if err := c.tx.Interrupted(); err != nil {
			return err
		}
		// A short transaction that writes has only short replies, and must run to its end.
		if c.memory.exhausted || t.work.cost > maxShortCost && !c.reserveReply(0) {
			break
		}
	}
	return nil
}

func (c *conn) discard([][]byte) error {
	if c.multi == nil {
		return replyError("ERR DISCARD without MULTI")
	}
	c.endTransaction()
	return c.ok()
}
