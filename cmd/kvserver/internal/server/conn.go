package server

import (
	"crypto/tls"
	"net"
	"time"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
	"github.com/siftkv/siftkv/cmd/kvserver/internal/resp"
)

const (
	// A long pipeline is cut into batches of about this many bytes of writes or
	// replies, so that other clients get their turn.
	batchBytes = 256 << 10
	// unauthenticatedBytes is what a client may send in one request, or leave
	// unread, before it has given the password.
	unauthenticatedBytes = 16 << 10
	// loopPause is how long a connection stays out of the event loop after a request
	// that the loop could not serve. More of them are likely, and each move takes
	// a dozen system calls.
	loopPause = 100 * time.Millisecond
)

// conn is one client. It belongs to the client's goroutine, or to an event loop
// while inLoop is set. Other goroutines use only its socket, under Server.mu.
type conn struct {
	server *Server
	id     int64
	socket *bufferedSocket
	stream net.Conn // socket, or TLS over it
	in     resp.Reader
	out    resp.Writer
	tx     *keyspace.Tx

	details       clientDetails
	authenticated bool
	wrongDB       bool // its last SELECT failed
	maxUnread     int  // bytes
	multi         *transaction
	watch         keyspace.Watch
	executing     bool // EXEC is running the queued commands

	inLoop     bool
	rejoinLoop time.Time // when it may go back to the event loop
	closing    bool      // it closes after the replies so far
	dropReason string    // why the server is closing it, for the log

	next    request // read, but not yet answered
	lookups lookups
	replies []reply // the replies in out
	value   []byte  // scratch space
	slice   timeSlice
	meter   meter
	memory  memoryAccount
}

// reply marks one reply of the batch.
type reply struct {
	end       int  // its end in conn.out
	fromStore bool // it is valid only if the batch commits
}

func newConn(s *Server, socket net.Conn, id int64) *conn {
	c := &conn{server: s, id: id, socket: &bufferedSocket{budget: &s.budget}, tx: s.space.NewTx()}
	c.details.address = socket.RemoteAddr().String()
	c.details.localAddress = socket.LocalAddr().String()
	c.details.connected = s.uptime()
	c.details.lastActive.Store(int64(c.details.connected))
	c.socket.attach(socket)
	c.stream = c.socket
	if s.TLS != nil {
		c.stream = tls.Server(c.socket, s.TLS)
	}
	if s.Password == "" {
		c.setAuthenticated()
	} else {
		c.in.MaxBytes = min(unauthenticatedBytes, s.MaxRequestBytes)
		c.maxUnread = min(unauthenticatedBytes, s.MaxUnreadBytes)
		c.setReadDeadline(time.Now().Add(s.AuthTimeout))
	}
	return c
}

func (c *conn) setAuthenticated() {
	c.authenticated = true
	c.in.MaxBytes = c.server.MaxRequestBytes
	c.maxUnread = c.server.MaxUnreadBytes
	c.setReadDeadline(time.Time{})
}

// setReadDeadline can fail only on a closed socket, and then the next read fails too.
func (c *conn) setReadDeadline(deadline time.Time) { _ = c.socket.SetReadDeadline(deadline) }

func (c *conn) interruptRead() { c.setReadDeadline(time.Unix(1, 0)) }

// serve answers requests until the client or the server ends the connection.
func (c *conn) serve() {
	for {
		if loops := c.server.loops; len(loops) > 0 && c.suitsLoop() {
			loops[c.id%int64(len(loops))].serve(c)
			c.send()
			c.answer()
		}
		if !c.receive() {
			return
		}
		c.answer()
	}
}

// receive waits for more input, and reports whether the connection goes on.
func (c *conn) receive() bool {
	if !c.closing && !c.reserveInput() {
		c.awaitMemory()
	}
	if c.closing || c.server.stopping() {
		return false
	}
	c.socket.beginRead(c.unfinishedBytes())
	defer c.socket.endRead()
	return c.in.Fill(c.stream) == nil
}

func (c *conn) suitsLoop() bool {
	return c.authenticated && !c.closing && c.socket.idle() &&
		c.unfinishedBytes() <= freeBytes && time.Now().After(c.rejoinLoop)
}

// answer runs and answers all the requests that have arrived.
func (c *conn) answer() {
	for more := true; more && !c.server.expired.Load(); {
		if c.memory.exhausted {
			c.awaitMemory()
		}
		more = c.runBatch()
		c.finishBatch(c.tx.End())
		c.send()
		c.releaseMemory()
	}
}

// runBatch runs requests in c.tx. It returns true if it stopped early, because
// the batch is full or the next request has to wait.
func (c *conn) runBatch() (more bool) {
	c.meter.since = c.slice.start(c.server.TimeSlice).Sub(c.server.started)
	defer c.endRun()
	for r := &c.next; !c.closing; {
		if !r.arrived() {
			c.readRequest(r)
		}
		switch {
		case c.deferLookup(r):
			*r = request{}
			continue
		case len(c.lookups.items) > 0:
			if !c.answerLookups() {
				return true
			}
		case !r.arrived():
			return false
		case c.dispatch(r):
			*r = request{}
		default:
			return true
		}
		if c.batchIsFull() {
			return true
		}
	}
	return false
}

func (c *conn) batchIsFull() bool {
	return len(c.out.Buf) > min(batchBytes, c.maxUnread/2) || c.tx.PendingBytes() > batchBytes ||
		c.slice.expired || c.memory.exhausted
}

// finishBatch makes the batch's replies ready to send, given the result of Tx.End.
func (c *conn) finishBatch(err error) {
	if err != nil {
		c.failStoreReplies(err)
	}
	c.server.traffic.inputBytes.Add(c.in.Received)
	c.server.traffic.outputBytes.Add(int64(len(c.out.Buf)))
	c.in.Received = 0
	c.value = resetBuffer(c.value)
	c.replies = c.replies[:0]
}

// replyStart returns where in c.out the reply that is being written starts.
func (c *conn) replyStart() int {
	if len(c.replies) == 0 {
		return 0
	}
	return c.replies[len(c.replies)-1].end
}

// endReply follows every reply to a request. If a reservation failed, it discards the
// reply and returns false. The request then had no effect, and must be run again.
func (c *conn) endReply(fromStore bool) bool {
	if c.memory.exhausted {
		c.out.Buf = c.out.Buf[:c.replyStart()]
		return false
	}
	c.replies = append(c.replies, reply{len(c.out.Buf), fromStore})
	return true
}

// bulk writes a value that may be large, if there is room for it.
func (c *conn) bulk(value []byte) {
	if c.reserveReply(len(value)) {
		c.out.Bulk(value)
	}
}

// failStoreReplies replaces each reply that depends on the store with an error.
func (c *conn) failStoreReplies(err error) {
	old, start := c.out.Buf, 0
	c.out.Buf = nil
	for _, r := range c.replies {
		if r.fromStore {
			c.fail(err)
		} else {
			c.out.Buf = append(c.out.Buf, old[start:r.end]...)
		}
		start = r.end
	}
}

func (c *conn) send() {
	if len(c.out.Buf) > 0 {
		if _, err := c.stream.Write(c.out.Buf); err != nil {
			c.closing = true
		}
	}
	c.out.Buf = resetBuffer(c.out.Buf)
}

// resetBuffer empties a buffer, and keeps its memory unless it has grown large.
func resetBuffer(buf []byte) []byte {
	if cap(buf) > 2*batchBytes {
		return nil
	}
	return buf[:0]
}
