package kvserver_test

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// request encodes words as an array, which unlike an inline command may be large.
func request(words ...string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "*%d\r\n", len(words))
	for _, word := range words {
		fmt.Fprintf(&b, "$%d\r\n", len(word))
		b.WriteString(word)
		b.WriteString("\r\n")
	}
	return b.String()
}

func (w *wire) set(key, value string) {
	w.t.Helper()
	w.send(request("SET", key, value))
	w.check("SET "+key, "+OK")
}

// numberAfter returns the number that follows a label in a text.
func numberAfter(t *testing.T, label, text string) int {
	t.Helper()
	found := regexp.MustCompile(`(?m)^` + label + `:\s*(\d+)`).FindStringSubmatch(text)
	if found == nil {
		t.Fatalf("no %s in %s", label, text)
	}
	n, err := strconv.Atoi(found[1])
	must(t, err)
	return n
}

func (w *wire) info(field string) int {
	w.t.Helper()
	w.send("INFO\n")
	return numberAfter(w.t, field, w.reply())
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func TestDefaultsLimitTheMemoryOfClientsThatNeverRead(t *testing.T) {
	if runtime.GOOS != "linux" || race {
		t.Skip("it reads the peak memory from /proc, and the race detector multiplies that")
	}
	s := start(t)
	w := s.dial(t)
	w.set("k", strings.Repeat("v", 1<<20))
	for range 8 {
		s.dial(t).send(strings.Repeat("GET k\n", 800))
	}
	eventually(t, "all are disconnected", func() bool {
		return w.info("total_connections_received") == 9 && w.info("connected_clients") == 1
	})
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	must(t, err)
	if peakMiB := numberAfter(t, "VmHWM", string(status)) >> 10; peakMiB > 1000 {
		t.Errorf("the server took %d MiB", peakMiB)
	}
}

func TestLargeRequestsTakeTurns(t *testing.T) {
	const limit = 32 << 20
	s := start(t, "--no-sync", "--max-request=8MiB", "--max-client-memory=32MiB")
	// The size of the first is known from its start, and that of the second only at its end.
	requests := []string{
		request("SET", "k", strings.Repeat("v", 7<<20)),
		request(append([]string{"MSET"}, slices.Repeat([]string{"k", strings.Repeat("v", 7<<10)}, 1000)...)...),
	}
	var clients sync.WaitGroup
	for i := range 24 {
		w := s.dial(t)
		clients.Go(func() {
			_, err := io.WriteString(w, requests[i%2])
			reply, _ := w.in.ReadString('\n')
			if reply != "+OK\r\n" {
				t.Errorf("got %q, %v", reply, err)
			}
		})
	}
	w := s.dial(t)
	for range 200 {
		if used := w.info("client_memory"); used > limit {
			t.Errorf("clients hold %d bytes", used)
		}
	}
	clients.Wait()
	eventually(t, "the memory is released", func() bool { return w.info("client_memory") < 1<<20 })
}

func TestStalledClientsGiveWayToOthers(t *testing.T) {
	value := strings.Repeat("v", 7<<20)
	for name, input := range map[string]string{
		"unread replies":     strings.Repeat("GET k\n", 100),
		"unfinished request": request("SET", "k", value)[:100_000],
		"open transaction":   "MULTI\n" + request("SET", "k", value),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, "--no-sync", "--max-request=8MiB", "--max-client-memory=32MiB")
			w, idle := s.dial(t), s.dial(t)
			idle.set("k", value)
			for range 6 {
				stalled := s.dial(t)
				go func() { _, _ = io.WriteString(stalled, input) }() // it may be disconnected
			}
			eventually(t, "the memory is taken", func() bool { return w.info("client_memory") > 20<<20 })
			for range 3 {
				w.set("k", value)
				w.send("GET k\n")
				equal(t, w.reply() == "$"+value, true)
			}
			idle.expect("PING", "+PONG")
		})
	}
}

func TestNothingIsCommittedWithoutItsReply(t *testing.T) {
	s, value := start(t, "--max-unread=1MiB"), strings.Repeat("v", 300_000)
	check := s.dial(t)
	check.set("k", value)
	check.set("huge", strings.Repeat(value, 4))
	check.expect("BF.RESERVE full 0.01 1 EXPANSION 1", "+OK")
	check.expect("CF.ADD c old", ":1")

	w := s.dial(t)
	w.send("MULTI\nINCR n\nCF.DEL c old\nBF.ADD new x\n" + strings.Repeat("GET k\n", 9) + "EXEC\n")
	equal(t, strings.Contains(w.rest(), "+QUEUED\r\n-ERR unread replies are over the limit"), true)
	check.expect("EXISTS n new", ":0")
	check.expect("CF.EXISTS c old", ":1")

	s.dial(t).expect("SET huge small GET", "-ERR unread replies …")
	check.expect("INCR huge", "-ERR value is not an integer or out of range")
	s.dial(t).expect("GET huge", "-ERR unread replies …")

	w = s.dial(t)
	w.send(request(append([]string{"BF.MADD", "full"}, words(100_000)...)...))
	w.check("BF.MADD with a long list of errors", "-ERR unread replies …")
	check.expect("BF.CARD full", ":0")
}

func TestAClientThatReadsGetsAllItsReplies(t *testing.T) {
	s, value := start(t, "--max-unread=1MiB"), strings.Repeat("v", 300_000)
	w := s.dial(t)
	w.set("k", value)
	const rounds = 60 // far more than the limit and the sockets hold
	w.send(strings.Repeat("MULTI\nINCR n\nGET k\nEXEC\nGET k\nGET k\n", rounds))
	time.Sleep(100 * time.Millisecond) // so that the replies pile up
	for i := 1; i <= rounds; i++ {
		for _, want := range []string{"+OK", "+QUEUED", "+QUEUED", fmt.Sprintf("[:%d $%s]", i, value), "$" + value, "$" + value} {
			if got := w.reply(); got != want {
				t.Fatalf("round %d: got %.80s, want %.20s", i, got, want)
			}
		}
	}
}

func words(n int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = strconv.Itoa(i)
	}
	return list
}
