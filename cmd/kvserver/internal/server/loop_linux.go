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
	// maxRoundConns limits the connections that share one round.
	maxRoundConns = 256
	// busyPollTime is how long a loop polls for the next request before it sleeps,
	// after a round in which no client pipelined. Such a client is about to send
	// again, and waking a thread would take as long as its request does.
	busyPollTime = 20 * time.Microsecond
)

// eventLoop serves many connections in rounds. It reads from all that are ready, runs
// their requests in one Tx, and writes all the replies. For clients that do not
// pipeline, that saves a failed read, a goroutine switch and a log record per request.
//
// It handles only the common case. A connection goes back to its own goroutine if it
// closes, has to wait, or has more to run or to send than one round allows.
type eventLoop struct {
	tx          *keyspace.Tx
	epoll, wake int
	pipelined   bool // in the last round

	mu    sync.Mutex
	conns map[int32]*loopConn // nil once the loop has ended
}

// loopConn is a connection while an event loop serves it.
type loopConn struct {
	*conn
	fd       int
	leaving  bool
	released chan struct{}
}

// newEventLoop returns nil if it fails, since connections also work without a loop.
func newEventLoop(tx *keyspace.Tx) *eventLoop {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil
	}
	l := &eventLoop{tx: tx, epoll: epoll, conns: map[int32]*loopConn{}}
	l.wake, err = unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err == nil {
		if l.watch(l.wake) == nil {
			return l
		}
		_ = unix.Close(l.wake)
	}
	_ = unix.Close(epoll)
	return nil
}

func (l *eventLoop) watch(fd int) error {
	return unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

// serve hands c to the loop, and returns when the loop releases it.
func (l *eventLoop) serve(c *conn) {
	lc := &loopConn{conn: c, fd: -1, released: make(chan struct{})}
	ownTx := c.tx
	if raw := c.socket.direct.raw; raw != nil {
		_ = raw.Control(func(fd uintptr) { lc.fd, _ = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	}
	if lc.fd < 0 {
		return
	}
	// Only closing takes the socket out of Go's own poller, which would otherwise
	// wake a thread for every request.
	_ = c.socket.Close()
	c.tx = l.tx
	c.inLoop = true
	if l.add(lc) {
		<-lc.released
	}
	c.tx = ownTx
	c.inLoop = false

	file := os.NewFile(uintptr(lc.fd), "client")
	socket, err := net.FileConn(file)
	_ = file.Close() // FileConn has made its own descriptor
	if err != nil {
		c.server.Logger.Error("cannot take a connection back from the event loop", "error", err)
		c.closing = true
		return
	}
	c.server.mu.Lock() // Close and evictStalledClient use the socket
	defer c.server.mu.Unlock()
	c.socket.attach(socket)
}

func (l *eventLoop) add(lc *loopConn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns == nil || l.watch(lc.fd) != nil {
		return false
	}
	l.conns[int32(lc.fd)] = lc
	return true
}

func (l *eventLoop) release(lc *loopConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_DEL, lc.fd, nil) // fails only if it is not there
	delete(l.conns, int32(lc.fd))
	close(lc.released)
}

// stop makes run return after its round.
func (l *eventLoop) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns != nil {
		_, _ = unix.Write(l.wake, []byte{0: 1, 7: 1}) // any number but zero
	}
}

func (l *eventLoop) run() {
	events := make([]unix.EpollEvent, maxRoundConns)
	var ready []*loopConn
	for stopped := false; !stopped; {
		n, err := l.wait(events)
		stopped = err != nil && !errors.Is(err, unix.EINTR)
		l.mu.Lock()
		for _, event := range events[:max(n, 0)] {
			if lc := l.conns[event.Fd]; lc != nil {
				ready = append(ready, lc)
			} else { // the event is from l.wake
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
	for _, lc := range l.conns {
		close(lc.released)
	}
	l.conns = nil
	_ = unix.Close(l.epoll)
	_ = unix.Close(l.wake)
}

func (l *eventLoop) wait(events []unix.EpollEvent) (int, error) {
	for start := time.Now(); !l.pipelined && time.Since(start) < busyPollTime; {
		n, err := unix.EpollWait(l.epoll, events, 0)
		if n != 0 {
			return n, err
		}
	}
	return unix.EpollWait(l.epoll, events, -1)
}

// round makes its system calls outside the Tx, which holds a lock.
func (l *eventLoop) round(ready []*loopConn) {
	for _, lc := range ready {
		if lc.reserveInput() {
			lc.closing = lc.in.Fill(lc) != nil
		}
	}
	first := 0
	l.pipelined = false
	for i, lc := range ready {
		lc.leaving = lc.memory.exhausted || lc.runBatch()
		l.pipelined = l.pipelined || len(lc.replies) > 1
		if lc.leaving || i == len(ready)-1 {
			l.finish(ready[first : i+1])
			first = i + 1
		}
	}
}

// finish ends the Tx, and sends the replies of the connections that shared it.
func (l *eventLoop) finish(conns []*loopConn) {
	err := l.tx.End()
	for _, lc := range conns {
		lc.finishBatch(err)
		if !lc.trySend() {
			l.release(lc)
			continue
		}
		lc.releaseMemory()
		// Only a connection outside the loop can be evicted for holding memory.
		if lc.unfinishedBytes() > freeBytes {
			lc.leaving = true
			lc.rejoinLoop = time.Now().Add(loopPause)
		}
		if lc.leaving || lc.closing {
			l.release(lc)
		}
	}
}

// Read never blocks. It returns 0 and nil if there is no input.
func (lc *loopConn) Read(p []byte) (int, error) {
	n, err := unix.Read(lc.fd, p)
	switch {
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

// trySend reports whether the socket accepted all the replies. The connection's
// goroutine sends the rest, and handles any error.
func (lc *loopConn) trySend() bool {
	if len(lc.out.Buf) == 0 {
		return true
	}
	n, _ := unix.Write(lc.fd, lc.out.Buf)
	if n < len(lc.out.Buf) {
		lc.out.Buf = lc.out.Buf[max(n, 0):]
		return false
	}
	lc.out.Buf = resetBuffer(lc.out.Buf)
	return true
}
