package server

import (
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
	"github.com/siftkv/siftkv/cmd/kvserver/internal/resp"
)

const (
	// A long pipeline is cut into batches of about this many bytes of writes or
	// replies, so that others get their turn.
	batchBytes = 256 << 10
	// What a client may send in one request, or leave unread, before it has given
	// the password.
	strangerBytes = 16 << 10
)

// conn is one client. Its goroutine has it to itself, but for interrupt and the
// times when it lends it to a loop.
type conn struct {
	server *Server
	id     int64
	box    *outbox
	stream net.Conn // box, or TLS over it
	in     resp.Reader
	out    resp.Writer
	tx     *keyspace.Tx

	name          string
	authenticated bool
	maxUnread     int  // bytes
	closing       bool // after the replies so far
	overflowed    bool // the reply being written is over the limit on unread ones

	replies []reply // in out
	lookups lookups
	next    request // it waits for the lookups before it
	multi   *transaction
	value   []byte // scratch
}

// reply marks where a reply ends in the batch, and whether it came from the store.
type reply struct {
	end    int
	stored bool
}

func newConn(s *Server, socket net.Conn, id int64) *conn {
	c := &conn{server: s, id: id, box: new(outbox), tx: s.space.NewTx()}
	c.box.use(socket)
	if c.stream = c.box; s.TLS != nil {
		c.stream = tls.Server(c.box, s.TLS)
	}
	if s.Password == "" {
		c.welcome()
	} else {
		c.in.MaxBytes, c.maxUnread = min(strangerBytes, s.MaxRequestBytes), min(strangerBytes, s.MaxUnreadBytes)
		c.readUntil(time.Now().Add(s.StrangerTime))
	}
	return c
}

func (c *conn) welcome() {
	c.authenticated, c.in.MaxBytes, c.maxUnread = true, c.server.MaxRequestBytes, c.server.MaxUnreadBytes
	c.readUntil(time.Time{})
}

// readUntil can fail only on a closed socket, and then so does the next read.
func (c *conn) readUntil(deadline time.Time) { _ = c.box.SetReadDeadline(deadline) }

func (c *conn) interrupt() { c.readUntil(time.Unix(1, 0)) }

func (c *conn) serve() {
	for !c.closing && !c.server.stopping() && c.in.Fill(c.stream) == nil {
		c.answer()
		if loops := c.server.loops; len(loops) > 0 && c.authenticated && !c.closing && c.box.idle() {
			loops[c.id%int64(len(loops))].host(c)
			c.send()
			c.answer()
		}
	}
}

// answer runs and answers all the requests that have arrived.
func (c *conn) answer() {
	for more := true; more; {
		more = c.runRequests()
		c.settle(c.tx.End())
		c.send()
	}
}

// runRequests runs one batch, and reports whether it stopped for being full.
func (c *conn) runRequests() (more bool) {
	for r := &c.next; !c.closing; {
		if !r.arrived() {
			c.readRequest(r)
		}
		switch {
		case c.deferLookup(r):
			*r = request{}
			continue
		case len(c.lookups.items) > 0:
			c.answerLookups()
		case r.arrived():
			c.dispatch(r)
			*r = request{}
		default:
			return false
		}
		if c.batchIsFull() {
			return true
		}
	}
	return false
}

func (c *conn) batchIsFull() bool {
	return len(c.out.Buf) > min(batchBytes, c.maxUnread/2) || c.tx.PendingBytes() > batchBytes
}

// settle makes the batch's replies ready to send, given how its Tx ended.
func (c *conn) settle(err error) {
	if err != nil {
		c.retract(err)
	}
	c.value, c.replies = emptied(c.value), c.replies[:0]
}

// endReply follows every reply to a request.
func (c *conn) endReply(stored bool) {
	if !c.hasRoom(0) {
		start := 0
		if len(c.replies) > 0 {
			start = c.replies[len(c.replies)-1].end
		}
		if c.out.Buf = c.out.Buf[:start]; c.closing {
			return
		}
		c.out.Error(fmt.Sprintf("ERR unread replies are over the limit of %d bytes (--max-unread); closing the connection", c.maxUnread))
		c.server.Logger.Warn("dropped a client that has too many unread replies", "client", c.box.RemoteAddr())
		c.closing = true
	}
	c.replies = append(c.replies, reply{len(c.out.Buf), stored})
}

// hasRoom reports whether n more bytes of replies are within the limit. Once it
// has said no, endReply drops the reply and the connection.
func (c *conn) hasRoom(n int) bool {
	if c.box.queued.Load()+int64(len(c.out.Buf))+int64(n) > int64(c.maxUnread) {
		c.overflowed = true
	}
	return !c.overflowed
}

// bulk writes a value that may be large.
func (c *conn) bulk(value []byte) {
	if c.hasRoom(len(value)) {
		c.out.Bulk(value)
	}
}

// retract puts an error in place of each reply that depends on the store.
func (c *conn) retract(err error) {
	old, start := c.out.Buf, 0
	c.out.Buf = nil
	for _, r := range c.replies {
		if r.stored {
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
	c.out.Buf = emptied(c.out.Buf)
}

// emptied keeps a buffer's memory unless it has grown large.
func emptied(buf []byte) []byte {
	if cap(buf) > 2*batchBytes {
		return nil
	}
	return buf[:0]
}
