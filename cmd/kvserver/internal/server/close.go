package server

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"time"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/resp"
)

// reject sends an error to a client that will not be served.
func (c *conn) reject(text string) {
	c.setReadDeadline(time.Now().Add(c.server.LingerTimeout)) // TLS reads before it can write
	c.out.Error(text)
	c.send()
	c.closing = true
}

// close frees the buffers, sends the queued replies and closes the socket. It
// ignores errors, since there is nobody to report them to.
func (c *conn) close(served bool) {
	c.freeBuffers()
	if c.closing || c.server.stopping() || !c.socket.idle() {
		c.linger(served && c.authenticated && c.dropReason == "")
	} else { // the client's input has ended
		c.closeWrite()
	}
	_ = c.socket.Close()
	if c.socket.wasEvicted() {
		c.dropReason = "it was stalled, and others needed its memory (--max-client-memory)"
	}
	// Logging is left until here, where a log that blocks holds up nobody else.
	if c.dropReason != "" {
		c.server.Logger.Warn("disconnected a client", "client", c.socket.RemoteAddr(), "reason", c.dropReason)
	}
}

func (c *conn) freeBuffers() {
	c.in = resp.Reader{}
	c.out.Buf = nil
	c.value = nil
	c.endTransaction()
	c.next = request{}
	c.lookups = lookups{}
	c.server.budget.add(-c.memory.reserved)
	c.leaveHeadroom()
	c.memory = memoryAccount{}
}

// linger gives the client LingerTimeout to read its last replies and disconnect.
// If patient is set, that time starts only when all replies are sent, or when the
// server stops.
func (c *conn) linger(patient bool) {
	// Closing a socket with unread input resets the connection, which can destroy
	// replies in transit. Also, the client may not read until it has written everything.
	c.setReadDeadline(time.Time{})
	var discarding sync.WaitGroup
	discarding.Go(func() { _, _ = io.Copy(io.Discard, c.socket.Conn) })
	if patient {
		c.socket.awaitIdle(c.server.stop)
	}
	_ = c.socket.SetDeadline(time.Now().Add(c.server.LingerTimeout))
	c.socket.sending.Wait()
	c.closeWrite()
	discarding.Wait()
}

// closeWrite must follow the last reply, since TLS makes any write under way fail.
func (c *conn) closeWrite() {
	if secure, ok := c.stream.(*tls.Conn); ok {
		_ = secure.CloseWrite()
		c.socket.sending.Wait()
	}
	if socket, ok := c.socket.Conn.(*net.TCPConn); ok {
		_ = socket.CloseWrite()
	}
}
