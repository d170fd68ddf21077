package server

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

const (
	// roundConns bounds the connections that share one round.
	roundConns = 256
	// pollTime is how long a loop looks for the next request before it sleeps,
	// after a round in which nobody pipelined. Such a client is about to send
	// again, and waking a thread would cost it as much as its request does.
	pollTime = 20 * time.Microsecond
)

// loop serves many connections in rounds: read all that are ready, run their
// requests in one Tx, write all the replies. For clients that do not pipeline,
// that saves a failed read, a goroutine switch and a log record a request.
//
// It takes only the common case. A connection that closes, or that has more to
// run or to send than one round allows, goes back to its own goroutine.
type loop struct {
	tx          *keyspace.Tx
	epoll, wake int
	pipelined   bool // in the last round

	mu    sync.Mutex
	conns map[int32]*loopConn // nil once the loop has ended
}

// guest is a connection while a loop has it.
type loopConn struct {
	*conn
	fd      int
	leaving bool
	left    chan struct{}
}

// newLoop returns nil if it cannot make one, since connections can do without.
func newLoop(tx *keyspace.Tx) *loop {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil
	}
	l := &loop{tx: tx, epoll: epoll, conns: map[int32]*loopConn{}}
	if l.wake, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err == nil {
		if l.watch(l.wake) == nil {
			return l
		}
		_ = unix.Close(l.wake)
	}
	_ = unix.Close(epoll)
	return nil
}

func (l *loop) watch(fd int) error {
	return unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

// host lends c to the loop, and returns when the loop gives it back.
func (l *loop) serve(c *conn) {
	g, own := &loopConn{conn: c, fd: -1, left: make(chan struct{})}, c.tx
	if raw := c.socket.direct.raw; raw != nil {
		_ = raw.Control(func(fd uintptr) { g.fd, _ = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	}
	if g.fd < 0 {
		return
	}
	// Only closing takes the socket out of Go's own poller, which would otherwise
	// wake a thread for every request.
	_ = c.socket.Close()
	c.tx = l.tx
	c.inLoop = true
	if l.add(g) {
		<-g.left
	}
	c.tx = own
	c.inLoop = false

	file := os.NewFile(uintptr(g.fd), "client")
	socket, err := net.FileConn(file)
	if _ = file.Close(); err != nil {
		c.server.Logger.Error("lost a connection", "error", err)
		c.closing = true
		return
	}
	c.server.mu.Lock() // against interrupt
	defer c.server.mu.Unlock()
	c.socket.attach(socket)
}

func (l *loop) add(g *loopConn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns == nil || l.watch(g.fd) != nil {
		return false
	}
	l.conns[int32(g.fd)] = g
	return true
}

func (l *loop) release(g *loopConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_DEL, g.fd, nil) // fails only if it is not there
	delete(l.conns, int32(g.fd))
	close(g.left)
}

// stop makes run return after its round.
func (l *loop) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns != nil {
		_, _ = unix.Write(l.wake, []byte{0: 1, 7: 1}) // any number but zero
	}
}

func (l *loop) run() {
	events := make([]unix.EpollEvent, roundConns)
	var ready []*loopConn
	for stopped := false; !stopped; {
		n, err := l.wait(events)
		stopped = err != nil && !errors.Is(err, unix.EINTR)
		l.mu.Lock()
		for _, event := range events[:max(n, 0)] {
			if g := l.conns[event.Fd]; g != nil {
				ready = append(ready, g)
			} else {
				stopped = true
			}
		}
		l.mu.Unlock()
		l.round(ready)
		clear(ready)
		ready = ready[:0]
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, g := range l.conns {
		close(g.left)
	}
	l.conns = nil
	_, _ = unix.Close(l.epoll), unix.Close(l.wake)
}

func (l *loop) wait(events []unix.EpollEvent) (int, error) {
	for start := time.Now(); !l.pipelined && time.Since(start) < pollTime; {
		if n, err := unix.EpollWait(l.epoll, events, 0); n != 0 {
			return n, err
		}
	}
	return unix.EpollWait(l.epoll, events, -1)
}

// round makes its system calls outside the Tx, which holds a lock.
func (l *loop) round(ready []*loopConn) {
	for _, g := range ready {
		if g.reserveInput() {
			g.closing = g.in.Fill(g) != nil
		}
	}
	first := 0
	l.pipelined = false
	for i, g := range ready {
		g.leaving = g.memory.exhausted || g.runBatch()
		l.pipelined = l.pipelined || len(g.replies) > 1
		if g.leaving || i == len(ready)-1 {
			l.finish(ready[first : i+1])
			first = i + 1
		}
	}
}

// finish ends the Tx, and sends the replies of the connections that shared it.
func (l *loop) finish(conns []*loopConn) {
	err := l.tx.End()
	for _, g := range conns {
		g.finishBatch(err)
		if !g.sendAtOnce() {
			l.release(g)
			continue
		}
		g.releaseMemory()
		// Only a connection outside the loop can be evicted for holding memory.
		if g.unfinishedBytes() > freeBytes {
			g.leaving = true
			g.rejoinLoop = time.Now().Add(loopPause)
		}
		if g.leaving || g.closing {
			l.release(g)
		}
	}
}

// Read never waits.
func (g *loopConn) Read(p []byte) (int, error) {
	switch n, err := unix.Read(g.fd, p); {
	case n > 0:
		return n, nil
	case err == nil:
		return 0, io.EOF
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
		return 0, nil
	default:
		return 0, err
	}
}

// sendAtOnce reports whether the socket took all the replies. What it did not
// take stays, and so does any error, for the connection's goroutine.
func (g *loopConn) sendAtOnce() bool {
	if len(g.out.Buf) == 0 {
		return true
	}
	n, _ := unix.Write(g.fd, g.out.Buf)
	if n < len(g.out.Buf) {
		g.out.Buf = g.out.Buf[max(n, 0):]
		return false
	}
	g.out.Buf = resetBuffer(g.out.Buf)
	return true
}
