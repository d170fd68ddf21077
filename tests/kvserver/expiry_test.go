package kvserver_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func (w *wire) ask(command string) string {
	w.t.Helper()
	w.send(command + "\r\n")
	return w.reply()
}

func TestExpiredKeysAreGoneForEveryCommand(t *testing.T) {
	s := start(t)
	w, watcher := s.dial(t), s.dial(t)
	w.expect("MSET s old n 41 kept v", "+OK")
	w.expect("BF.ADD b x", ":1")
	w.expect("CF.ADD c x", ":1")
	// One transaction sees one time, so these keys outlive it.
	w.send("MULTI\nSET s new PX 1\nPEXPIRE n 1\nPEXPIRE b 1\nPEXPIRE c 1\n" + strings.Repeat("DBSIZE\n", 200) + "EXEC\n")
	for range 205 {
		w.reply()
	}
	w.check("EXEC", "[+OK :1 :1 :1"+strings.Repeat(" :5", 200)+"]")
	time.Sleep(2 * time.Millisecond)
	watcher.expect("WATCH s n b c", "+OK")
	for command, want := range map[string]string{
		"GET s": "nil", "MGET s b": "[nil nil]", "TTL b": ":-2", "TYPE c": "+none", "EXISTS s n b c": ":0", "DEL s b": ":0",
		"KEYS *": "[$kept]", "SCAN 0": "[$0 [$kept]]", "DBSIZE": ":1", "PERSIST b": ":0", "RENAME c d": "-ERR no such key",
		"BF.EXISTS b x": ":0", "CF.COUNT c x": ":0", "BF.INFO b": "-ERR not found", "MEMORY USAGE b": "nil",
	} {
		w.expect(command, want)
	}
	eventually(t, "the filters' memory is freed", func() bool { return w.info("filter_memory") == 0 })
	watcher.expect("MULTI", "+OK")
	watcher.expect("EXEC", "[]") // keys that had expired before WATCH have not changed
	w.expect("INCR n", ":1")
	w.expect("CF.ADD b x", ":1")
	w.expect("TTL n", ":-1")
	w.expect("TTL b", ":-1")
}

func TestExpiryOfAWatchedKeyAbortsExec(t *testing.T) {
	w := start(t).dial(t)
	for _, create := range []string{"SET k v", "BF.ADD k x"} {
		// If the key expires before WATCH runs, there is nothing to see, so try a longer life.
		for life, watched := 20, false; !watched; life *= 2 {
			w.expect("UNWATCH", "+OK")
			w.ask(create)
			w.expect(fmt.Sprint("PEXPIRE k ", life), ":1")
			w.expect("WATCH k", "+OK")
			watched = w.ask("EXISTS k") == ":1"
		}
		eventually(t, "it expires", func() bool { return w.ask("EXISTS k") == ":0" })
		w.expect("MULTI", "+OK")
		w.expect("EXEC", "nil")
	}
}

// The store sees a conflict in that, but no Redis client expects one.
func TestLongTransactionCommitsThoughItsKeysExpire(t *testing.T) {
	const keys, slowReads = 500, 20
	s := startWithBigValue(t, t.TempDir())
	w, other := s.dial(t), s.client(t, redis.Options{})
	var writer sync.WaitGroup
	defer writer.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	writer.Go(func() {
		for other.Set(ctx, "other", "v", 0).Err() == nil {
			time.Sleep(time.Millisecond)
		}
	})
	for i, key := range words(keys) {
		w.send(fmt.Sprintln("SET", key, "v PX", 20*(i+1)))
	}
	w.send("MULTI\nINCR n\nCF.ADD c x\nEXISTS " + strings.Join(words(keys), " ") + "\n" + strings.Repeat("STRLEN big\n", slowReads))
	for range keys + 4 + slowReads {
		w.reply()
	}
	w.expect("EXEC", "[:1 :1 :…]")
	w.expect("GET n", "$1")
	w.expect("CF.COUNT c x", ":1")
}

func TestKeysExpireWhileTheServerIsDown(t *testing.T) {
	dir := t.TempDir()
	s := launch(t, command(dir))
	w := s.dial(t)
	w.expect("SET s old", "+OK")
	w.expect("BF.ADD b x", ":1")
	w.expect("SET s new PX 50", "+OK")
	w.expect("PEXPIRE b 50", ":1")
	s.stop(os.Kill)
	time.Sleep(50 * time.Millisecond)
	w = launch(t, command(dir)).dial(t)
	w.expect("DBSIZE", ":0")
	w.expect("BF.EXISTS b x", ":0")
	eventually(t, "the filter's memory is freed", func() bool { return w.info("filter_memory") == 0 })
}

func TestMemoryGoesBackToTheSystem(t *testing.T) {
	w := start(t).dial(t)
	for _, command := range []string{"PEXPIRE f 1", "FLUSHALL"} {
		w.expect("BF.RESERVE f 0.01 100000000", "+OK")
		w.expect("EXPIRE f 1000", ":1") // its timer must not keep it alive
		held := w.info("used_memory_rss")
		equal(t, held > 100<<20, true)
		w.ask(command)
		// Steady polling would make garbage, and so bring on a collection by itself.
		for wait := 50 * time.Millisecond; w.info("used_memory_rss") > held-80<<20; wait *= 2 {
			if wait > patience/2 {
				t.Fatal("the server keeps the memory after", command)
			}
			time.Sleep(wait)
		}
	}
}

func TestDiskSpaceComesBack(t *testing.T) {
	for name, command := range map[string]string{"expired filter": "PEXPIRE f 1", "FLUSHALL": "FLUSHALL"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := startWithSmallMemtable(t).dial(t)
			w.expect("BF.RESERVE f 0.01 4000000", "+OK")
			for i := range 4 {
				w.send(request(append([]string{"BF.MADD", "f"}, words(400_000)[i*100_000:][:100_000]...)...))
				w.reply()
			}
			eventually(t, "the adds are in tables", func() bool { return w.info("table_bytes") > 2<<20 })
			w.ask(command)
			eventually(t, "the space is free", func() bool { return w.info("table_bytes") < 100<<10 })
		})
	}
}
