package server

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/siftkv/siftkv/vfs"
)

func TestRepliesAreSentBeforeClosing(t *testing.T) {
	const gets = 400 // more than the sockets hold
	value := strings.Repeat("v", 50_000)
	// With no time to linger, only waiting for the client gets the replies to it.
	s := start(t, vfs.NewMem(), func(c *Config) { c.MaxUnreadBytes, c.LingerTimeout = 64<<20, time.Nanosecond })
	ask := dial(t, s)
	ask("SET k " + value)
	for _, lastCommand := range []string{"QUIT\n", ""} {
		ask("DEL done")
		socket := connect(t, s)
		_, err := io.WriteString(socket, strings.Repeat("GET k\n", gets)+"SET done 1\n"+lastCommand)
		must(t, err)
		must(t, socket.CloseWrite())
		for ask("EXISTS done") == ":0" {
			time.Sleep(time.Millisecond)
		}
		replies, err := io.ReadAll(socket)
		if got := strings.Count(string(replies), value); err != nil || got != gets {
			t.Errorf("after %q came %d of %d replies: %v", lastCommand, got, gets, err)
		}
	}
	// One that never reads does not hold up the server's Close.
	_, err := io.WriteString(connect(t, s), strings.Repeat("GET k\n", gets)+"QUIT\n")
	must(t, err)
}

func TestUnauthenticatedClientTimesOut(t *testing.T) {
	s := start(t, vfs.NewMem(), func(c *Config) { c.Password, c.AuthTimeout = "secret", time.Millisecond })
	if got, err := io.ReadAll(connect(t, s)); err != nil || len(got) > 0 {
		t.Errorf("got %q, %v", got, err)
	}
}
