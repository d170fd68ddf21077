// Package kvserver_test drives the real kvserver program over loopback.
package kvserver_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/siftkv/siftkv/internal/fuzzing"
)

var (
	must    = fuzzing.Must
	program string
)

// patience only keeps a broken test from hanging.
const patience = time.Minute

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "kvserver-test-")
	if err != nil {
		panic(err)
	}
	program = filepath.Join(dir, "kvserver.exe") // Windows needs the ending
	build := exec.Command("go", "build", "-race="+strconv.FormatBool(race), "-o", program, "../../cmd/kvserver")
	status := 1
	if build.Stderr = os.Stderr; build.Run() == nil {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// command prepares a kvserver on a free port, with no password unless it is given one.
func command(dir string, flags ...string) *exec.Cmd {
	cmd := exec.Command(program, append([]string{"--dir", dir, "--listen", "127.0.0.1:0"}, flags...)...)
	cmd.Env = append(os.Environ(), "KVSERVER_PASSWORD=", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

type server struct {
	cmd  *exec.Cmd
	addr string
	log  chan string // all that followed the first line, once it has ended
}

func start(t *testing.T, flags ...string) *server { return launch(t, command(t.TempDir(), flags...)) }

func launch(t *testing.T, cmd *exec.Cmd) *server {
	t.Helper()
	pipe, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	s, stderr := &server{cmd: cmd, log: make(chan string, 1)}, bufio.NewReader(pipe)
	first, _ := stderr.ReadString('\n')
	go func() {
		rest, _ := io.ReadAll(stderr)
		s.log <- string(rest)
		close(s.log)
	}()
	t.Cleanup(func() {
		if log := s.stop(os.Kill); strings.Contains(log, "goroutine ") {
			t.Error(log)
		}
	})
	found := regexp.MustCompile(`msg=ready listen=(\S+)`).FindStringSubmatch(first)
	if found == nil {
		t.Fatalf("it did not start: %s", first)
	}
	s.addr = found[1]
	return s
}

// stop signals the server if it still runs, waits for it, and returns its log.
func (s *server) stop(signal os.Signal) string {
	_ = s.cmd.Process.Signal(signal)
	return s.wait()
}

// wait returns the server's log once it has exited.
func (s *server) wait() string {
	timeout := time.AfterFunc(patience, func() { _ = s.cmd.Process.Kill() })
	defer timeout.Stop()
	log := <-s.log
	_ = s.cmd.Wait()
	return log
}

func (s *server) client(t *testing.T, o redis.Options) *redis.Client {
	o.Addr, o.MaxRetries, o.ReadTimeout = s.addr, -1, patience
	c := redis.NewClient(&o)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// freeAddresses returns n loopback addresses on which nothing listens.
func freeAddresses(t *testing.T, n int) (addresses []string) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer func() { must(t, listener.Close()) }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// runUntilListening starts another program, which runs until the test ends.
func runUntilListening(t *testing.T, address string, cmd *exec.Cmd) {
	must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	eventually(t, cmd.Path+" listens", func() bool {
		socket, err := net.Dial("tcp", address)
		return err == nil && socket.Close() == nil
	})
}

// wire is a connection with no client library in the way.
type wire struct {
	t *testing.T
	net.Conn
	in *bufio.Reader
}

func (s *server) dial(t *testing.T) *wire {
	socket, err := net.Dial("tcp", s.addr)
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(patience)))
	return &wire{t, socket, bufio.NewReader(socket)}
}

func (w *wire) send(text string) {
	w.t.Helper()
	_, err := io.WriteString(w, text)
	must(w.t, err)
}

// reply reads one reply and writes it on one line, such as [$text :1 nil].
func (w *wire) reply() string {
	w.t.Helper()
	line, err := w.in.ReadString('\n')
	must(w.t, err)
	line = strings.TrimSuffix(line, "\r\n")
	n, _ := strconv.Atoi(line[1:])
	elements := func(n int) string {
		list := make([]string, n)
		for i := range list {
			list[i] = w.reply()
		}
		return strings.Join(list, " ")
	}
	switch {
	case line == "$-1" || line == "*-1":
		return "nil"
	case line[0] == '$' || line[0] == '=':
		data := make([]byte, n+2)
		_, err := io.ReadFull(w.in, data)
		must(w.t, err)
		return line[:1] + string(data[:n])
	case line[0] == '*':
		return "[" + elements(n) + "]"
	case line[0] == '%':
		return "{" + elements(2*n) + "}"
	}
	return line
}

// expect sends an inline command. In the reply that it wants, "…" is any text.
func (w *wire) expect(command, want string) {
	w.t.Helper()
	w.send(command + "\r\n")
	w.check(command, want)
}

func (w *wire) check(command, want string) {
	w.t.Helper()
	pattern := "(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + "$"
	if got := w.reply(); !regexp.MustCompile(pattern).MatchString(got) {
		w.t.Errorf("%.100s\n got %.300s\nwant %s", command, got, want)
	}
}

// rest returns all that arrives until the server closes the connection.
func (w *wire) rest() string {
	w.t.Helper()
	data, err := io.ReadAll(w.in)
	must(w.t, err)
	return string(data)
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func items(n int) []any {
	list := make([]any, n)
	for i := range list {
		list[i] = fmt.Sprint("item", i)
	}
	return list
}
