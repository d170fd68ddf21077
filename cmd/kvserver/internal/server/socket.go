package server

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// queuePieceBytes is the unit in which queued output is sent and freed.
const queuePieceBytes = 64 << 10

// bufferedSocket is a connection whose Write never waits. What the socket does not
// take at once is queued, and a goroutine sends it. Many clients write a whole
// pipeline before they read, so a server that stopped reading would deadlock with them.
type bufferedSocket struct {
	net.Conn
	direct  directWriter
	budget  *budget      // is charged for the queue
	queued  atomic.Int64 // bytes
	sending sync.WaitGroup

	mu           sync.Mutex // guards the fields below
	queue        net.Buffers
	err          error
	evicted      bool
	writingSince time.Time // when the write under way began
	readingSince time.Time // when the read under way began
	inputBytes   int       // the memory that depends on that read
}

// attach sets the underlying socket. It may be changed while the queue is empty.
func (s *bufferedSocket) attach(socket net.Conn) {
	s.Conn = socket
	s.direct.init(socket)
}

func (s *bufferedSocket) idle() bool { return s.queued.Load() == 0 }

func (s *bufferedSocket) failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err != nil
}

// awaitIdle returns once the queue is sent or has failed, or once stop is closed.
func (s *bufferedSocket) awaitIdle(stop <-chan struct{}) {
	sent := make(chan struct{})
	go func() {
		s.sending.Wait()
		close(sent)
	}()
	select {
	case <-sent:
	case <-stop:
	}
}

func (s *bufferedSocket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return 0, s.err
	}
	rest := p
	if s.idle() {
		rest = p[s.direct.write(p):]
		if len(rest) == 0 {
			return len(p), nil
		}
		s.sending.Go(s.sendQueue)
	}
	s.queued.Add(int64(len(rest)))
	s.budget.add(len(rest))
	for len(rest) > 0 {
		if n := len(s.queue); n == 0 || len(s.queue[n-1]) == queuePieceBytes {
			s.queue = append(s.queue, nil)
		}
		last := &s.queue[len(s.queue)-1]
		n := min(len(rest), queuePieceBytes-len(*last))
		*last = append(*last, rest[:n]...)
		rest = rest[n:]
	}
	return len(p), nil
}

// sendQueue sends the queue or, after an error, discards it.
func (s *bufferedSocket) sendQueue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 {
		piece := s.queue[0]
		s.queue[0] = nil
		s.queue = s.queue[1:]
		if s.err == nil {
			s.writingSince = time.Now()
			s.mu.Unlock()
			_, err := s.Conn.Write(piece)
			s.mu.Lock()
			s.writingSince = time.Time{}
			s.err = err
		}
		s.budget.add(-len(piece))
		s.queued.Add(-int64(len(piece)))
	}
}

// beginRead notes that inputBytes of memory are waiting for the client to send more.
func (s *bufferedSocket) beginRead(inputBytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inputBytes = inputBytes
	if inputBytes > 0 {
		s.readingSince = time.Now()
	}
}

func (s *bufferedSocket) endRead() { s.beginRead(0) }

// stalledBytes returns the memory that is waiting for the client, or 0 if the
// client has made progress within the timeout.
func (s *bufferedSocket) stalledBytes(timeout time.Duration) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	since := s.writingSince
	if s.idle() && s.inputBytes > 0 {
		since = s.readingSince
	}
	if since.IsZero() || time.Since(since) < timeout {
		return 0
	}
	return s.queued.Load() + int64(s.inputBytes)
}

// evict closes the socket, which makes its owner fail and release its memory.
func (s *bufferedSocket) evict() {
	s.mu.Lock()
	s.evicted = true
	s.mu.Unlock()
	_ = s.Close() // it may be closed already
}

func (s *bufferedSocket) wasEvicted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.evicted
}
