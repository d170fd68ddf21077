package server

import (
	"net"
	"sync"
	"sync/atomic"
)

// outbox is a connection whose Write never waits: what the socket will not take
// at once is queued for a goroutine to send. Many clients write a whole pipeline
// before they read, so a server that stopped reading would deadlock with them.
type outbox struct {
	net.Conn
	direct   directWriter
	queued   atomic.Int64 // bytes
	draining sync.WaitGroup

	mu    sync.Mutex
	queue net.Buffers
	err   error
}

// queuePieceBytes is how finely the queue's size follows what the client reads.
const queuePieceBytes = 64 << 10

// use sets the socket, which may change while the outbox is idle.
func (o *outbox) use(socket net.Conn) {
	o.Conn = socket
	o.direct.init(socket)
}

func (o *outbox) idle() bool { return o.queued.Load() == 0 }

// awaitIdle returns once the queue is sent or has failed, or once stop is closed.
func (o *outbox) awaitIdle(stop <-chan struct{}) {
	drained := make(chan struct{})
	go func() {
		o.draining.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-stop:
	}
}

func (o *outbox) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err != nil {
		return 0, o.err
	}
	rest := p
	if o.idle() {
		if rest = p[o.direct.write(p):]; len(rest) == 0 {
			return len(p), nil
		}
		o.draining.Go(o.drain)
	}
	o.queued.Add(int64(len(rest)))
	for len(rest) > 0 {
		if n := len(o.queue); n == 0 || len(o.queue[n-1]) == queuePieceBytes {
			o.queue = append(o.queue, nil)
		}
		last := &o.queue[len(o.queue)-1]
		n := min(len(rest), queuePieceBytes-len(*last))
		*last, rest = append(*last, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

func (o *outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 && o.err == nil {
		piece := o.queue[0]
		o.queue[0], o.queue = nil, o.queue[1:]
		o.mu.Unlock()
		_, err := o.Conn.Write(piece)
		o.mu.Lock()
		o.err = err
		o.queued.Add(-int64(len(piece)))
	}
}
