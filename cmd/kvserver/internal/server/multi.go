package server

import (
	"bytes"
	"fmt"
)

var transactionCommands = []command{
	{name: "multi", run: (*conn).multiCommand, immediate: true},
	{name: "exec", run: (*conn).exec, immediate: true},
	{name: "discard", run: (*conn).discard, immediate: true},
}

// argCostBytes is what a queued argument counts for, beside its bytes.
const argCostBytes = 24

// transaction is what a client has queued since MULTI.
type transaction struct {
	queue   []queued
	bytes   int
	access  access // the most that any command needs
	aborted bool
}

type queued struct {
	cmd  *command
	args [][]byte
}

func (t *transaction) abort() { t.aborted, t.queue, t.bytes = true, nil, 0 }

func (c *conn) multiCommand([][]byte) error {
	if c.multi != nil {
		return refusal("ERR MULTI calls can not be nested")
	}
	c.multi = new(transaction)
	return c.ok()
}

func (c *conn) enqueue(cmd *command, args [][]byte) {
	t, size := c.multi, 0
	for _, arg := range args {
		size += len(arg) + argCostBytes
	}
	switch {
	case t.aborted:
	case len(t.queue) == c.server.MaxQueued:
		t.abort()
		c.fail(fmt.Errorf("a transaction may queue %d commands (--max-queued)", c.server.MaxQueued))
		return
	case size > c.server.MaxRequestBytes-t.bytes:
		t.abort()
		c.fail(fmt.Errorf("a transaction may queue %d bytes (--max-request)", c.server.MaxRequestBytes))
		return
	default:
		own := make([][]byte, len(args))
		for i, arg := range args {
			own[i] = bytes.Clone(arg)
		}
		t.queue, t.bytes, t.access = append(t.queue, queued{cmd, own}), t.bytes+size, max(t.access, cmd.access)
	}
	c.out.Simple("QUEUED")
}

// exec is atomic because the Tx takes its lock first, and ends only between requests.
func (c *conn) exec([][]byte) error {
	t := c.multi
	c.multi = nil
	switch {
	case t == nil:
		return refusal("ERR EXEC without MULTI")
	case t.aborted:
		return refusal("EXECABORT Transaction discarded because of previous errors.")
	}
	if err := c.begin(t.access); err != nil {
		return err
	}
	c.out.Array(len(t.queue))
	for _, q := range t.queue {
		start := len(c.out.Buf)
		if c.call(q.cmd, q.args); !c.hasRoom(0) {
			c.out.Buf = c.out.Buf[:start] // the rest must still run
		}
	}
	return nil
}

func (c *conn) discard([][]byte) error {
	if c.multi == nil {
		return refusal("ERR DISCARD without MULTI")
	}
	c.multi = nil
	return c.ok()
}
