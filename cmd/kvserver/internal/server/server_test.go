package server

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
	"github.com/siftkv/siftkv/internal/faultfs"
	"github.com/siftkv/siftkv/internal/fuzzing"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

var must = fuzzing.Must

func start(t testing.TB, fsys vfs.FS, changes ...func(*Config)) *Server {
	log := slog.New(slog.DiscardHandler)
	space, err := keyspace.Open("store", keyspace.Options{Store: kv.Options{FS: fsys, Logger: log}, MaxFilterBytes: 1 << 20, RowCacheSize: 1 << 20})
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	config := Config{
		Logger: log, MaxClients: 100, MaxRequestBytes: 1 << 20, MaxQueued: 100, MaxUnreadBytes: 1 << 20,
		MaxClientBytes: 256 << 20, TimeSlice: time.Minute, AuthTimeout: time.Minute, LingerTimeout: time.Second,
	}
	for _, change := range changes {
		change(&config)
	}
	s := Start(listener, space, config)
	t.Cleanup(func() {
		must(t, s.Close())
		_ = space.Close() // some tests have broken the store
	})
	return s
}

func connect(t *testing.T, s *Server) *net.TCPConn {
	socket, err := net.DialTCP("tcp", nil, s.listener.Addr().(*net.TCPAddr))
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(time.Minute)))
	return socket
}

// dial returns a function that sends inline commands at once, and returns a line
// of reply for each. Its connection has had a request, so a loop may have it.
func dial(t *testing.T, s *Server) func(commands ...string) string {
	socket := connect(t, s)
	in := bufio.NewReader(socket)
	ask := func(commands ...string) string {
		_, err := io.WriteString(socket, strings.Join(commands, "\n")+"\n")
		lines := make([]string, len(commands))
		for i := 0; i < len(lines) && err == nil; i++ {
			lines[i], err = in.ReadString('\n')
		}
		if err != nil {
			t.Error(err)
		}
		return strings.ReplaceAll(strings.TrimSpace(strings.Join(lines, "")), "\r\n", "|")
	}
	ask("PING")
	return ask
}

func TestAcknowledgedWritesSurviveAPowerCut(t *testing.T) {
	fsys := faultfs.New()
	s := start(t, fsys)
	var clients sync.WaitGroup
	cuts := make([]*faultfs.FS, 8)
	for i := range cuts {
		ask := dial(t, s)
		clients.Go(func() {
			for n := range 20 {
				ask(fmt.Sprint("INCR n", i), fmt.Sprint("BF.ADD b", i, " ", n), fmt.Sprint("CF.ADD c", i, " x"))
			}
			cuts[i] = fsys.PowerCut(rand.New(rand.NewPCG(uint64(i), 0)))
		})
	}
	clients.Wait()
	for i, cut := range cuts {
		got := dial(t, start(t, cut))(fmt.Sprint("INCRBY n", i, " 0"), fmt.Sprint("BF.EXISTS b", i, " 19"), fmt.Sprint("CF.COUNT c", i, " x"))
		if got != ":20|:1|:20" {
			t.Errorf("client %d found %s", i, got)
		}
	}
}

func TestAPipelineSharesOneSync(t *testing.T) {
	fsys := faultfs.New()
	ask := dial(t, start(t, fsys))
	var syncs atomic.Int64
	fsys.SetHook(func(call faultfs.Call) error {
		// The manifest is synced too whenever a small log doubles in length.
		if call.Kind == faultfs.Sync && strings.HasSuffix(call.Name, ".wal") {
			syncs.Add(1)
		}
		return nil
	})
	ask(strings.Split(strings.Repeat("SET a b,BF.ADD f x,CF.ADD c x,BF.EXISTS f x,", 20)+"INCR n", ",")...)
	ask("EXISTS a", "BF.EXISTS f x", "BF.ADD f x")
	if n := syncs.Load(); n != 1 {
		t.Errorf("%d syncs", n)
	}
}

func TestFailedWritesAreNeverShown(t *testing.T) {
	for kind, later := range map[faultfs.Kind]string{faultfs.Write: ":1|:0|:0|-|+PONG", faultfs.Sync: "-|-|-|-|+PONG"} {
		fsys := faultfs.New()
		s := start(t, fsys)
		ask := dial(t, s)
		ask("BF.ADD f old")
		fsys.SetHook(func(call faultfs.Call) error {
			if call.Kind == kind {
				return errors.New("the disk is gone")
			}
			return nil
		})
		check := func(got, want string) {
			replies := strings.Split(got, "|")
			for i, reply := range replies {
				if strings.HasPrefix(reply, "-ERR ") && strings.Contains(reply, "the disk is gone") {
					replies[i] = "-"
				}
			}
			if strings.Join(replies, "|") != want {
				t.Errorf("after a failed %s: got %s, want %s", kind, got, want)
			}
		}
		check(ask("BF.ADD f new", "PING", "BF.EXISTS f new", "MULTI", "SET k v", "EXEC"), "-|+PONG|-|+OK|+QUEUED|-")
		check(dial(t, s)("BF.EXISTS f old", "BF.EXISTS f new", "EXISTS k", "SET k v", "PING"), later)
	}
}

func TestMatch(t *testing.T) {
	for pattern, texts := range map[string][2]string{
		"*": {"", "-"}, "a*b*c": {"abbxc", "abcx"}, "h?t": {"h\xfft", "ht"}, `\*[\]]`: {"*]", "a]"},
		"[a-c]x": {"bx", "dx"}, "[c-a]": {"b", "d"}, "[^ab]": {"c", "a"}, "[a": {"a", "["},
		strings.Repeat("*a", 40) + "b": {strings.Repeat("a", 99) + "b", strings.Repeat("a", 99)},
	} {
		if !match(pattern, texts[0]) || pattern != "*" && match(pattern, texts[1]) {
			t.Errorf("%q must match %q and not %q", pattern, texts[0], texts[1])
		}
	}
}

func FuzzMatch(f *testing.F) {
	f.Add("a*?c*", "abbcd")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		got := match(pattern, text)
		if strings.ContainsFunc(pattern+text, func(r rune) bool { return r > '~' || strings.ContainsRune(`/[\`, r) }) {
			return // where package path differs
		}
		if want, _ := path.Match(pattern, text); got != want {
			t.Errorf("%q on %q gave %v", pattern, text, got)
		}
	})
}

// Whatever a client sends, the server lives on and holds no lock.
func FuzzCommands(f *testing.F) {
	f.Add("bf.reserve b 0.1 2 nonscaling\nbf.madd b 1 2 3\nbf.exists b 1\nbf.scandump b 1\nbf.info b size\n")
	f.Add("hello 3\nmulti\ncf.insert c capacity 4 items a a\ncf.del c a\nscan 0 match * count 1\ndel c\nexec\n")
	f.Add("set k 1 nx get\nincrby k 5\nmget k b\nbf.loadchunk l 1 \"kvserver dump\\x00\\x01b\"\nbf.loadchunk l 2 x\ninfo\n")
	s := start(f, vfs.NewMem())
	f.Fuzz(func(t *testing.T, input string) {
		client, socket := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, client) }()
		c := newConn(s, socket, 1)
		for src := strings.NewReader(input); !c.closing && c.in.Fill(src) == nil; {
			c.answer()
		}
		must(t, errors.Join(c.tx.Write(), c.tx.End(), client.Close()))
	})
}

func TestServesReadsWhileWritesFail(t *testing.T) {
	fsys := faultfs.New()
	ask := dial(t, start(t, fsys))
	ask("BF.ADD f old", "SET k v")
	fsys.SetHook(func(call faultfs.Call) error {
		if call.Kind == faultfs.Write {
			return syscall.ENOSPC
		}
		return nil
	})
	ask("SET other v")
	got := strings.Split(ask("EXISTS k", "BF.ADD f new", "BF.EXISTS f old", "BF.EXISTS f new"), "|")
	if got[0]+got[2]+got[3] != ":1:1:0" || !strings.Contains(got[1], syscall.ENOSPC.Error()) {
		t.Errorf("got %q", got)
	}
}
