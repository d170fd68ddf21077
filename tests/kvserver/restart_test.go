package kvserver_test

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/siftkv/siftkv/kv"
)

func TestKillLosesNothingAcknowledged(t *testing.T) {
	const each = 200
	all := items(100_000)
	for _, flag := range []string{"--no-sync=false", "--no-sync"} {
		ctx, dir := t.Context(), t.TempDir()
		s := launch(t, command(dir, flag))
		c, acked := s.client(t, redis.Options{DialerRetries: 1}), 0
		for batch := range slices.Chunk(all, each) {
			if acked == 100 { // past the first snapshots
				go func() { _ = s.cmd.Process.Kill() }()
			}
			if _, err := c.TxPipelined(ctx, func(p redis.Pipeliner) error {
				p.BFMAdd(ctx, "b", batch...)
				p.CFInsert(ctx, "c", &redis.CFInsertOptions{Capacity: 10000}, batch...)
				p.Incr(ctx, "batches")
				return nil
			}); err != nil {
				break
			}
			acked++
		}
		s.stop(os.Kill)

		c = launch(t, command(dir)).client(t, redis.Options{})
		done, err := c.Get(ctx, "batches").Int()
		if must(t, err); done < max(acked, 100) {
			t.Fatalf("%d batches, after %d were acknowledged", done, acked)
		}
		equal(t, c.CFInfo(ctx, "c").Val().NumItemsInserted, int64(done*each))
		for _, found := range []*redis.BoolSliceCmd{c.BFMExists(ctx, "b", all[:done*each]...), c.CFMExists(ctx, "c", all[:done*each]...)} {
			must(t, found.Err())
			equal(t, slices.Contains(found.Val(), false), false)
		}
	}
}

func TestSharesPlainKeysWithTheLibraryAndClosesCleanly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGTERM")
	}
	dir := t.TempDir()
	db, err := kv.Open(dir, nil)
	must(t, err)
	must(t, errors.Join(db.Put([]byte("theirs"), []byte("1")), db.Close()))

	s := launch(t, command(dir))
	w := s.dial(t)
	w.expect("GET theirs", "$1")
	w.expect("SET ours 2", "+OK")
	w.expect("BF.ADD f x", ":1")
	w.expect("MULTI", "+OK")
	w.expect("SET ours 3", "+QUEUED")
	s.dial(t) // one that never speaks
	if out, err := command(dir).CombinedOutput(); err == nil {
		t.Errorf("a second server on the store said %s", out)
	}
	if log := s.stop(syscall.SIGTERM); !s.cmd.ProcessState.Success() || !strings.Contains(log, "closed") {
		t.Errorf("%v: %s", s.cmd.ProcessState, log)
	}

	db, err = kv.Open(dir, nil)
	must(t, err)
	value, err := db.Get([]byte("ours"))
	must(t, errors.Join(err, db.Verify(), db.Close()))
	equal(t, string(value), "2")
}

func TestSIGTERMLosesNoReply(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs SIGTERM")
	}
	s, value := start(t), strings.Repeat("v", 50_000)
	w, other := s.dial(t), s.dial(t)
	// More replies than the client's socket holds, so that some wait in the server's.
	const echoes = 10
	w.send(strings.Repeat("ECHO "+value+"\n", echoes) + "SET done 1\n")
	for other.send("EXISTS done\n"); other.reply() == ":0"; other.send("EXISTS done\n") {
		time.Sleep(time.Millisecond)
	}
	must(t, s.cmd.Process.Signal(syscall.SIGTERM))
	equal(t, other.rest(), "")
	w.send("PING\n") // which a closed socket would answer with a reset
	equal(t, strings.Count(w.rest(), value), echoes)
}
