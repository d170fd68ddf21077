package server

import (
	"sync/atomic"
	"time"
)

// commandStats counts the calls of one command.
type commandStats struct{ calls, nanoseconds atomic.Int64 }

// traffic counts the work of all connections.
type traffic struct{ hits, misses, inputBytes, outputBytes atomic.Int64 }

// meter collects a connection's statistics during a batch. It times each run of one
// command as a whole, because reading the clock takes as long as some commands do.
type meter struct {
	cmd          *command
	calls        int64
	since        time.Duration // the server's uptime when the run began
	hits, misses int64
}

func (m *meter) countLookup(found bool) {
	if found {
		m.hits++
	} else {
		m.misses++
	}
}

// meterCommand begins a run of a command, unless one is under way.
func (c *conn) meterCommand(cmd *command) {
	m := &c.meter
	if m.cmd != cmd {
		c.endRun()
		m.cmd = cmd
		c.details.lastCommand.Store(cmd)
	}
}

// endRun adds the meter's counts to the server's.
func (c *conn) endRun() {
	m, s := &c.meter, c.server
	if m.cmd == nil {
		return
	}
	now := s.uptime()
	m.cmd.stats.calls.Add(m.calls)
	m.cmd.stats.nanoseconds.Add(int64(now - m.since))
	if m.hits+m.misses > 0 {
		s.traffic.hits.Add(m.hits)
		s.traffic.misses.Add(m.misses)
	}
	c.details.lastActive.Store(int64(now))
	*m = meter{since: now}
}

func (s *Server) uptime() time.Duration { return time.Since(s.started) }
