// Package server serves a keyspace to Redis clients.
//
// Each connection has a goroutine, which runs all the requests that have arrived as
// one batch in a keyspace.Tx, and only then sends their replies. So a pipeline costs
// one log record, one sync and one write to the socket. On Linux an event loop does
// the same for many connections at once.
//
// To follow a request, start at conn.runBatch, and go on to conn.dispatch and
// conn.execute. table.go lists the commands.
package server

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

// Config configures a Server. Every limit must be positive.
type Config struct {
	Password string      // none if empty
	TLS      *tls.Config // none if nil
	Logger   *slog.Logger

	MaxClients      int
	MaxRequestBytes int // of one request, and of all that one MULTI queues
	MaxQueued       int // commands in one MULTI
	MaxUnreadBytes  int // of replies that one client has not read
	MaxClientBytes  int // of all clients' buffers together

	AuthTimeout time.Duration // for a client to give the password
	// LingerTimeout is how long a client may go without reading or sending while the
	// server wants to close its connection or needs its memory.
	LingerTimeout time.Duration
	TimeSlice     time.Duration // for one batch of a client's requests
}

// maxRejections limits the connections beyond MaxClients that are kept open to
// receive their error.
const maxRejections = 64

// Server serves one keyspace. It owns the listener and the connections.
type Server struct {
	Config
	space    *keyspace.Space
	commands *commandSet
	loops    []*eventLoop
	port     int
	started  time.Time
	stop     chan struct{}
	expired  atomic.Bool // requests have had their time to finish since stop was closed
	running  sync.WaitGroup
	budget   budget
	traffic  traffic

	mu                 sync.Mutex // guards the fields below
	listener           net.Listener
	clients            map[*conn]bool // false once it is closing
	rejections         int
	accepted, rejected int64
	lastEviction       time.Time
}

// Start serves the listener's connections until Close.
func Start(listener net.Listener, space *keyspace.Space, config Config) *Server {
	s := &Server{
		Config: config, space: space, listener: listener, commands: newCommandSet(),
		started: time.Now(), stop: make(chan struct{}), clients: map[*conn]bool{},
	}
	if address, ok := listener.Addr().(*net.TCPAddr); ok {
		s.port = address.Port
	}
	// Half of the cores are left for flushes, compactions and the kernel. TLS
	// needs blocking reads, so it gets no event loops.
	for i := 0; config.TLS == nil && i < max(1, runtime.GOMAXPROCS(0)/2); i++ {
		l := newEventLoop(space.NewTx())
		if l != nil {
			s.loops = append(s.loops, l)
			s.running.Go(l.run)
		}
	}
	s.running.Go(s.accept)
	return s
}

// Close stops reading requests, gives the running ones abandonTimeout to finish, and
// returns when every connection is closed. It leaves the keyspace open.
func (s *Server) Close() error {
	s.mu.Lock()
	close(s.stop)
	err := s.listener.Close()
	for c, serving := range s.clients {
		if serving {
			c.interruptRead()
		}
	}
	s.mu.Unlock()
	for _, l := range s.loops {
		l.stop()
	}
	expiry := time.AfterFunc(abandonTimeout, func() { s.expired.Store(true) })
	defer expiry.Stop()
	s.running.Wait()
	return err
}

func (s *Server) stopping() bool {
	select {
	case <-s.stop:
		return true
	default:
		return false
	}
}

func (s *Server) accept() {
	for {
		socket, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			s.admit(socket)
			continue
		}
		// Most likely the process is out of descriptors, which is temporary.
		s.Logger.Error("cannot accept a connection", "error", err)
		select {
		case <-s.stop:
		case <-time.After(250 * time.Millisecond):
		}
	}
}

func (s *Server) admit(socket net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	full := len(s.clients) >= s.MaxClients
	if full {
		s.rejected++
	}
	if s.stopping() || full && s.rejections == maxRejections {
		_ = socket.Close() // nothing was sent
		return
	}
	s.accepted++
	c := newConn(s, socket, s.accepted)
	if full {
		s.rejections++
	} else {
		s.clients[c] = true
	}
	s.running.Go(func() { s.handle(c, full) })
}

// handle is a connection's goroutine.
func (s *Server) handle(c *conn, rejected bool) {
	if rejected {
		c.reject("ERR max number of clients reached") // clients recognize this error by its text
	} else {
		c.serve()
		s.mu.Lock()
		s.clients[c] = false
		s.mu.Unlock()
	}
	c.close(!rejected)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clients, c)
	if rejected {
		s.rejections--
	}
}
