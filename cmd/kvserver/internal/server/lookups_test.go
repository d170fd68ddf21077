package server

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/internal/faultfs"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

// roundTrip sends inline commands at once, and returns all the replies.
func roundTrip(t *testing.T, s *Server, commands ...string) string {
	socket := connect(t, s)
	_, err := io.WriteString(socket, strings.Join(commands, "\n")+"\n")
	must(t, errors.Join(err, socket.CloseWrite()))
	replies, err := io.ReadAll(socket)
	must(t, errors.Join(err, socket.Close()))
	return string(replies)
}

func TestAPipelineAnswersAsSingleRequestsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	key := func() string { return fmt.Sprint(" k", random.IntN(6)) }
	commands := []string{"SET large " + strings.Repeat("v", 40_000)}
	for len(commands) < 1200 {
		command := []func() string{
			func() string { return "GET" + key() },
			func() string { return "GET large" }, // a run of these is cut into batches
			func() string { return "BF.EXISTS" + key() + key() },
			func() string { return "CF.EXISTS k0" + key() },
			func() string { return "MGET" + key() + key() },
			func() string { return "SET" + key() + key() },
			func() string { return "BF.ADD" + key() + key() },
			func() string { return "CF.ADD" + key() + key() },
			func() string { return "DEL" + key() + key() },
			func() string { return "GET" },
		}[random.IntN(10)]
		for range []int{1, 1, 2, 3, 20}[random.IntN(5)] {
			commands = append(commands, command())
		}
	}
	for range maxLookups + 1 {
		commands = append(commands, "GET"+key())
	}
	commands = append(commands, `GET "unbalanced`)

	roomy := func(c *Config) { c.MaxUnreadBytes = 64 << 20 }
	var singly strings.Builder
	s := start(t, vfs.NewMem(), roomy)
	for _, command := range commands {
		singly.WriteString(roundTrip(t, s, command))
	}
	if got := roundTrip(t, start(t, vfs.NewMem(), roomy), commands...); got != singly.String() {
		t.Errorf("%d bytes of replies differ from the %d to single requests", len(got), singly.Len())
	}
}

func TestAnUnreadableKeyFailsOnlyItsOwnGet(t *testing.T) {
	fsys := faultfs.New()
	db, err := kv.Open("store", &kv.Options{FS: fsys})
	must(t, err)
	must(t, errors.Join(db.Put([]byte("disk"), nil), db.Flush(), db.Close()))
	s := start(t, fsys)
	roundTrip(t, s, "SET memory v")
	fsys.SetHook(func(call faultfs.Call) error {
		if call.Kind == faultfs.Read {
			return errors.New("the disk is gone")
		}
		return nil
	})
	got := strings.Split(roundTrip(t, s, "GET memory", "GET disk", "GET memory", "GET memory"), "$1\r\nv\r\n")
	if len(got) != 4 || got[0]+got[2]+got[3] != "" || !strings.Contains(got[1], "the disk is gone") {
		t.Errorf("got %q", got)
	}
}

func TestMGETStopsAtTheLimit(t *testing.T) {
	s := start(t, vfs.NewMem(), func(c *Config) { c.MaxRequestBytes = 2 << 20 })
	const size = 600_000
	roundTrip(t, s, fmt.Sprintf("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n%s\r", size, strings.Repeat("v", size)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got := roundTrip(t, s, "MGET"+strings.Repeat(" k", 300))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; !strings.HasPrefix(got, "-ERR unread replies") || used > 10*size {
		t.Errorf("%.40q took %d bytes", got, used)
	}
}

func TestPipelinedCommandsDoNotAllocate(t *testing.T) {
	s := start(t, vfs.NewMem())
	roundTrip(t, s, "SET k v", "BF.ADD f x")
	for _, command := range []string{"GET k\n", "EXISTS k\n", "SET k v\n", "BF.EXISTS f x\n", "BF.ADD f x\n"} {
		const requests = 200
		c, pipeline := newConn(s, connect(t, s), 1), strings.Repeat(command, requests)
		allocations := testing.AllocsPerRun(20, func() {
			must(t, c.in.Fill(strings.NewReader(pipeline)))
			c.runBatch()
			if len(c.replies) != requests {
				t.Fatalf("%d replies to %q", len(c.replies), command)
			}
			c.finishBatch(c.tx.End())
			c.out.Buf = c.out.Buf[:0]
		})
		if allocations > requests/10 {
			t.Errorf("%d of %q made %v allocations", requests, command, allocations)
		}
	}
}
