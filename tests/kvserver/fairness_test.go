package kvserver_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/siftkv/siftkv/kv"
)

// startWithBigValue starts a server whose key "big" takes milliseconds to read.
func startWithBigValue(t *testing.T, dir string) *server {
	db, err := kv.Open(dir, nil)
	must(t, err)
	must(t, errors.Join(db.Put([]byte("big"), []byte(strings.Repeat("0123456789", 3<<20))), db.Flush(), db.Close()))
	return launch(t, command(dir, "--cache-size=1KiB"))
}

// sendEndlessTransaction starts an EXEC that would take many minutes.
func sendEndlessTransaction(w *wire, firstCommand string) {
	const repeats = 90_000
	w.send("MULTI\n" + firstCommand + "\n" + strings.Repeat("INCR big\n", repeats))
	for range 2 + repeats {
		w.reply()
	}
	w.send("EXEC\n")
}

// expectService checks that other clients can work, for long enough that a request
// sent earlier has begun to run.
func expectService(t *testing.T, s *server) {
	for range 4 { // they are spread over the event loops
		w := s.dial(t)
		for range 5 {
			w.expect("PING", "+PONG")
			w.expect("SET other v", "+OK")
			w.expect("BF.ADD otherFilter x", ":…")
			time.Sleep(5 * time.Millisecond)
		}
		must(t, w.Close())
	}
}

func TestRepeatedKeyIsReadOnce(t *testing.T) {
	w := startWithBigValue(t, t.TempDir()).dial(t)
	w.expect("EXISTS"+strings.Repeat(" big", 200), ":200")
	equal(t, w.info("lookups") < 10, true)
}

func TestLongPipelineHoldsUpNobody(t *testing.T) {
	s := startWithBigValue(t, t.TempDir())
	w := s.dial(t)
	w.expect("PING", "+PONG")
	const requests = 350 // they arrive in one read
	w.send(strings.Repeat("INCR big\n", requests))
	other := s.dial(t)
	eventually(t, "the pipeline runs", func() bool { return other.info("lookups") > 1 })
	other.expect("SET k v", "+OK")
	if done := other.info("lookups"); done >= requests {
		t.Errorf("SET waited for all %d lookups", done)
	}
}

func TestLongTransactionHoldsUpNobodyAndStopsWhenAbandoned(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux reports a closed connection to a running request")
	}
	t.Parallel()
	s := startWithBigValue(t, t.TempDir())
	w, other := s.dial(t), s.dial(t)
	other.expect("CF.ADD c x", ":1")
	sendEndlessTransaction(w, "CF.ADD c x")
	expectService(t, s)
	other.expect("EXISTS big c", ":2")
	must(t, w.Close())
	other.expect("CF.COUNT c x", ":1") // this waits until the transaction is rolled back
	eventually(t, "its connection is closed", func() bool { return other.info("connected_clients") == 1 })
}

func TestVisitingEveryKeyHoldsUpNobody(t *testing.T) {
	t.Parallel()
	s := start(t, "--no-sync")
	w, other := s.dial(t), s.dial(t)
	w.send(request(append([]string{"MSET"}, words(200_000)...)...))
	w.check("MSET", "+OK")
	const repeats = 40_000 // they would take many minutes
	w.send("MULTI\n" + strings.Repeat("DBSIZE\nKEYS *none\n", repeats))
	for range 1 + 2*repeats {
		w.reply()
	}
	w.send("EXEC\n")
	expectService(t, s)
	other.expect("FLUSHALL", "+OK")
	other.expect("DBSIZE", ":0")
}

// A walk that did not see one moment would miss a moving key, or meet it twice.
func TestKeysAreCountedExactlyWhileTheyMove(t *testing.T) {
	const resting = 5000
	s := startWithSmallMemtable(t)
	w, mover := s.dial(t), s.dial(t)
	w.send(request(append([]string{"MSET"}, words(2*resting)...)...))
	w.check("MSET", "+OK")
	w.expect("SET !string v", "+OK")
	w.expect("BF.ADD !filter x", ":1")
	const moves = "RENAME !string ~string\nRENAME !filter ~filter\nRENAME ~string !string\nRENAME ~filter !filter\n"
	for range 20 {
		mover.send(strings.Repeat(moves, 500))
		w.expect("DBSIZE", fmt.Sprint(":", resting+2))
		w.send("KEYS *\n")
		equal(t, len(w.replyTree().elements), resting+2)
		for range 4 * 500 {
			equal(t, mover.reply(), "+OK")
		}
	}
}

func TestSIGTERMStopsALongRequest(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs SIGTERM")
	}
	t.Parallel()
	dir := t.TempDir()
	s := startWithBigValue(t, dir)
	w := s.dial(t)
	sendEndlessTransaction(w, "SET k v")
	expectService(t, s)
	must(t, s.cmd.Process.Signal(syscall.SIGTERM))
	w.check("EXEC", "-ERR the request was canceled…")
	must(t, w.Close())
	log := s.wait()
	if !s.cmd.ProcessState.Success() {
		t.Errorf("%v: %s", s.cmd.ProcessState, log)
	}
	launch(t, command(dir)).dial(t).expect("EXISTS k", ":0")
}

func TestHugeAddHoldsUpNobody(t *testing.T) {
	s := start(t, "--no-sync")
	w, other := s.dial(t), s.dial(t)
	w.expect("CF.RESERVE c 1000 BUCKETSIZE 255", "+OK")
	w.send(request(slices.Concat([]string{"CF.INSERTNX", "c", "ITEMS"}, words(1_000_000))...))
	// The filter's memory grows while the command runs, and is final once it has 256 layers.
	before := other.info("filter_memory")
	eventually(t, "the filter grows", func() bool { return other.info("filter_memory") > before })
	early := other.info("filter_memory")
	eventually(t, "it grows further while others write", func() bool {
		other.expect("SET k v", "+OK")
		return other.info("filter_memory") > early
	})
}
