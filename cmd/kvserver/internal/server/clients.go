package server

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"
)

// This file holds the CLIENT command.

// clientDetails is what other connections may read about a connection. Times are the
// server's uptime.
type clientDetails struct {
	address, localAddress string
	connected             time.Duration
	lastActive            atomic.Int64
	lastCommand           atomic.Pointer[command]
	resp3                 atomic.Bool

	name, library, libraryVersion label
}

// label is a text that a client gives about itself.
type label struct{ text atomic.Value }

func (l *label) get() string {
	text, _ := l.text.Load().(string)
	return text
}

// checkLabel keeps a label from breaking the lines of CLIENT LIST.
func checkLabel(what string, text []byte) error {
	if len(text) > 1024 || slices.ContainsFunc(text, func(b byte) bool { return b <= ' ' || b > '~' }) {
		return replyError("ERR " + what + " cannot contain spaces, newlines or special characters.")
	}
	return nil
}

func (c *conn) setLabel(l *label, what string, text []byte) error {
	if err := checkLabel(what, text); err != nil {
		return err
	}
	l.text.Store(string(text))
	return c.ok()
}

func (c *conn) clientID([][]byte) error {
	c.out.Int(c.id)
	return nil
}

func (c *conn) clientGetName([][]byte) error {
	if name := c.details.name.get(); name == "" {
		c.out.Null()
	} else {
		c.out.BulkString(name)
	}
	return nil
}

func (c *conn) clientSetName(args [][]byte) error {
	return c.setLabel(&c.details.name, "Client names", args[0])
}

func (c *conn) clientSetInfo(args [][]byte) error {
	switch what := quote(args[0]); lower(args[0]) {
	case "lib-name":
		return c.setLabel(&c.details.library, what, args[1])
	case "lib-ver":
		return c.setLabel(&c.details.libraryVersion, what, args[1])
	default:
		return replyError(fmt.Sprintf("ERR Unrecognized option '%s'", what))
	}
}

// appendLine appends the connection's line of CLIENT LIST. Any goroutine may call it.
func (c *conn) appendLine(text []byte) []byte {
	d, now := &c.details, c.server.uptime()
	lastCommand, protocol := "NULL", 2
	if cmd := d.lastCommand.Load(); cmd != nil {
		lastCommand = cmd.name
	}
	if d.resp3.Load() {
		protocol = 3
	}
	return fmt.Appendf(text, "id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=N db=0 omem=%d cmd=%s user=default resp=%d lib-name=%s lib-ver=%s\n",
		c.id, d.address, d.localAddress, d.name.get(), (now-d.connected)/time.Second, (now-time.Duration(d.lastActive.Load()))/time.Second,
		c.socket.queued.Load(), lastCommand, protocol, d.library.get(), d.libraryVersion.get())
}

func (c *conn) clientInfo([][]byte) error {
	c.out.Text(c.appendLine(nil))
	return nil
}

func (c *conn) clientList(args [][]byte) error {
	wanted, err := parseClientFilter(args)
	if err != nil {
		return err
	}
	s := c.server
	s.mu.Lock()
	clients := slices.Collect(maps.Keys(s.clients))
	s.mu.Unlock()
	slices.SortFunc(clients, func(a, b *conn) int { return cmp.Compare(a.id, b.id) })
	var text []byte
	for _, client := range clients {
		if wanted == nil || wanted[client.id] {
			text = client.appendLine(text)
		}
	}
	if c.reserveReply(len(text)) {
		c.out.Text(text)
	}
	return nil
}

// parseClientFilter returns the IDs that CLIENT LIST asks for, or nil for all.
func parseClientFilter(args [][]byte) (map[int64]bool, error) {
	ids := map[int64]bool{}
	switch {
	case len(args) == 0 || len(args) == 2 && isWord(args[0], "type") && isWord(args[1], "normal"):
		return nil, nil
	case len(args) == 2 && isWord(args[0], "type"):
		if !slices.Contains([]string{"master", "replica", "slave", "pubsub"}, lower(args[1])) {
			return nil, replyError(fmt.Sprintf("ERR Unknown client type '%s'", quote(args[1])))
		}
	case len(args) >= 2 && isWord(args[0], "id"):
		for _, arg := range args[1:] {
			id, err := intIn(arg, math.MinInt64, math.MaxInt64, "ERR Invalid client ID", "")
			if err != nil {
				return nil, err
			}
			ids[id] = true
		}
	default:
		return nil, errSyntax
	}
	return ids, nil
}
