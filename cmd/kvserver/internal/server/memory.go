package server

import (
	"fmt"
	"sync/atomic"
	"time"
)

// This file limits the memory of clients' buffers: requests, queued transactions
// and replies. A connection reserves memory before a buffer grows. If there is
// none, the request is put back without having had any effect, and is run again
// after awaitMemory.

const (
	// freeBytes is what each client may use outside the budget, so that small
	// requests are served even when the budget is used up.
	freeBytes = 32 << 10
	// smallBytes is the most that a client may use and still count as small.
	smallBytes = 1 << 20
	// memoryTimeout is how long a client waits for others to release memory.
	memoryTimeout = 15 * time.Second
	// memoryPollInterval is how often a waiting client tries again.
	memoryPollInterval = 5 * time.Millisecond
)

// budget counts the bytes of all clients' buffers.
//
// The last part of it, twice MaxRequestBytes, is headroom. Only small clients and
// one large client at a time may use that. Otherwise large requests that have each
// partly arrived could fill the budget, and wait for one another.
type budget struct {
	used         atomic.Int64
	headroomUser atomic.Pointer[conn]
}

// take adds n bytes, unless the total would exceed limit.
func (b *budget) take(n, limit int) bool {
	for {
		used := b.used.Load()
		if used+int64(n) > int64(limit) {
			return false
		}
		if b.used.CompareAndSwap(used, used+int64(n)) {
			return true
		}
	}
}

func (b *budget) add(n int) { b.used.Add(int64(n)) }

// memoryAccount is one connection's share of the budget. Its socket accounts
// separately for the replies that are waiting to be sent.
type memoryAccount struct {
	reserved int // taken from the budget
	input    int // in use for requests and the queued transaction

	// After a failed reservation, these say what to wait for.
	exhausted   bool
	wantedInput int
	wantedReply int
}

func (c *conn) countInput() { c.memory.input = c.in.Size() + c.transactionBytes() }

// unfinishedBytes returns the memory that stays in use until the client sends more.
func (c *conn) unfinishedBytes() int { return c.in.Unfinished() + c.transactionBytes() }

// reserve makes sure that the connection may use this many bytes in total.
func (c *conn) reserve(total int) bool {
	missing := total - c.memory.reserved
	if c.socket.idle() {
		missing -= freeBytes
	}
	if missing <= 0 {
		return true
	}
	missing += freeBytes // so that the next few replies need no reservation
	if !c.takeFromBudget(missing, total) {
		return false
	}
	c.memory.reserved += missing
	return true
}

func (c *conn) takeFromBudget(n, total int) bool {
	s := c.server
	b, limit := &s.budget, s.MaxClientBytes
	switch {
	case !c.socket.idle(): // clients that are behind with reading leave room for a request
		return b.take(n, limit-s.MaxRequestBytes)
	case total <= smallBytes || b.headroomUser.Load() == c:
		return b.take(n, limit)
	case b.take(n, limit-2*s.MaxRequestBytes):
		return true
	case !b.headroomUser.CompareAndSwap(nil, c):
		return false
	case b.take(n, limit):
		return true
	}
	c.leaveHeadroom()
	return false
}

func (c *conn) leaveHeadroom() {
	if user := &c.server.budget.headroomUser; user.Load() == c {
		user.Store(nil)
	}
}

// reserveInput reserves the memory for the next read from the socket.
func (c *conn) reserveInput() bool {
	c.countInput()
	return c.reserveMoreInput(0)
}

// reserveMoreInput reserves n more bytes for the queued transaction.
func (c *conn) reserveMoreInput(n int) bool {
	m := &c.memory
	if !c.reserve(m.input + n + len(c.out.Buf)) {
		m.exhausted = true
		m.wantedInput = n
		return false
	}
	m.input += n
	return true
}

// reserveReply reserves n more bytes for the reply that is being written.
func (c *conn) reserveReply(n int) bool {
	m := &c.memory
	if m.exhausted {
		return false
	}
	size := len(c.out.Buf) + n
	if c.fitsUnread(size) && c.reserve(m.input+size) {
		return true
	}
	m.exhausted = true
	m.wantedReply = size - c.replyStart()
	return false
}

func (c *conn) fitsUnread(n int) bool { return c.socket.queued.Load()+int64(n) <= int64(c.maxUnread) }

// spareBytes returns the size of the buffers that are empty between batches.
func (c *conn) spareBytes() int {
	const replyMarkBytes = 16
	return cap(c.out.Buf) + cap(c.value) + replyMarkBytes*cap(c.replies)
}

// releaseMemory gives back, after a batch, what the connection no longer needs.
// Emptied buffers are kept for reuse only while little of the budget is in use.
func (c *conn) releaseMemory() {
	if c.memory.reserved == 0 && c.memory.input+c.spareBytes() <= freeBytes {
		return
	}
	s := c.server
	keep := s.budget.used.Load() < int64(s.MaxClientBytes/8)
	if !c.next.arrived() && len(c.lookups.items) == 0 { // these refer to the input buffer
		c.in.Shrink(keep)
	}
	c.countInput()
	if !keep || !c.reserve(c.memory.input+c.spareBytes()) {
		c.out.Buf = nil
		c.value = nil
		c.replies = nil
	}
	if c.unfinishedBytes() <= freeBytes {
		c.leaveHeadroom()
	}
	// The slack keeps a steady pipeline from touching the shared counter.
	needed := max(0, c.memory.input+c.spareBytes()-freeBytes)
	if surplus := c.memory.reserved - needed; surplus > 0 && (surplus > freeBytes || !keep) {
		s.budget.add(-surplus)
		c.memory.reserved = needed
	}
}

// awaitMemory waits until the reservation that failed can be made. If it never
// can, it sends an error and marks the connection for closing.
func (c *conn) awaitMemory() {
	s, m := c.server, &c.memory
	defer func() { *m = memoryAccount{reserved: m.reserved, input: m.input} }()
	input := m.input + m.wantedInput
	// The reply may be longer than the part that did not fit. Asking for twice as
	// much keeps the number of attempts small.
	replyBytes := max(m.wantedReply, 2*min(m.wantedReply, c.maxUnread/2, s.MaxClientBytes/4))
	deadline := time.Now().Add(memoryTimeout)
	for !c.fitsUnread(replyBytes) || !c.reserve(input+replyBytes) {
		switch {
		case c.socket.failed() || s.expired.Load():
			c.closing = true
		case replyBytes > c.maxUnread || !c.fitsUnread(replyBytes) && c.socket.stalledBytes(s.LingerTimeout) > 0:
			c.drop(fmt.Sprintf("unread replies are over the limit of %d bytes (--max-unread)", c.maxUnread))
		case input+replyBytes > s.MaxClientBytes || c.socket.idle() && time.Now().After(deadline):
			c.drop(fmt.Sprintf("clients' buffers are over the limit of %d bytes (--max-client-memory)", s.MaxClientBytes))
		case c.fitsUnread(replyBytes):
			s.evictStalledClient()
		}
		if c.closing {
			return
		}
		time.Sleep(memoryPollInterval)
	}
}

// drop answers the next request with an error, and closes the connection.
func (c *conn) drop(reason string) {
	c.out.Error("ERR " + reason + "; closing the connection")
	c.send()
	c.closing = true
	c.dropReason = reason
}

// evictStalledClient disconnects the client that holds the most memory, among
// those that have stopped reading their replies or sending their request.
func (s *Server) evictStalledClient() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.lastEviction) < memoryPollInterval { // many clients may be waiting
		return
	}
	s.lastEviction = time.Now()
	var victim *conn
	largest := int64(freeBytes)
	for c := range s.clients {
		if bytes := c.socket.stalledBytes(s.LingerTimeout); bytes > largest {
			victim = c
			largest = bytes
		}
	}
	if victim != nil {
		victim.socket.evict()
	}
}
