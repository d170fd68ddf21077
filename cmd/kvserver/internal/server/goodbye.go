package server

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"time"
)

// refuse answers a client that will not be served.
func (c *conn) refuse(text string) {
	c.readUntil(time.Now().Add(c.server.LingerTime)) // TLS reads before it can write
	c.out.Error(text)
	c.send()
	c.closing = true
}

// close sends the queued replies and closes the socket. A client that was served
// within its limits may read them as slowly as before, until the server stops.
// There is nobody to report an error to.
func (c *conn) close(served bool) {
	defer func() { _ = c.box.Close() }()
	if !c.closing && !c.server.stopping() && c.box.idle() {
		c.closeWrite() // its input has ended
		return
	}
	// Closing with input unread resets the connection, which can destroy replies
	// on their way. And the client may not read until it has written everything.
	c.readUntil(time.Time{})
	var discarding sync.WaitGroup
	discarding.Go(func() { _, _ = io.Copy(io.Discard, c.box.Conn) })
	if served && c.authenticated && !c.overflowed {
		c.box.awaitIdle(c.server.stop)
	}
	_ = c.box.SetDeadline(time.Now().Add(c.server.LingerTime))
	c.box.draining.Wait()
	c.closeWrite()
	discarding.Wait()
}

// closeWrite must follow the last reply, since TLS makes any write under way fail.
func (c *conn) closeWrite() {
	if secure, ok := c.stream.(*tls.Conn); ok {
		_ = secure.CloseWrite()
		c.box.draining.Wait()
	}
	if socket, ok := c.box.Conn.(*net.TCPConn); ok {
		_ = socket.CloseWrite()
	}
}
