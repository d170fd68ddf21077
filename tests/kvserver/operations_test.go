package kvserver_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/siftkv/siftkv/internal/smalldisk"
	"github.com/siftkv/siftkv/kv"
)

// startWithSmallMemtable starts a server that writes tables after little data.
func startWithSmallMemtable(t *testing.T) *server {
	dir := t.TempDir()
	db, err := kv.Open(dir, &kv.Options{MemtableSize: 256 << 10})
	must(t, err)
	must(t, db.Close())
	return launch(t, command(dir, "--no-sync"))
}

// startWithThreeKeys starts a server that has two strings and a filter.
func startWithThreeKeys(t *testing.T) (s *server, port string) {
	s = start(t)
	w := s.dial(t)
	w.expect("SET short v EX 1000", "+OK")
	w.expect("SET long "+strings.Repeat("v", 500), "+OK")
	w.expect("BF.RESERVE seen 0.01 100000", "+OK")
	w.expect("MGET short nothing nothing", "[$v nil nil]")
	_, port, _ = net.SplitHostPort(s.addr)
	return s, port
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestInfoCounts(t *testing.T) {
	s, _ := startWithThreeKeys(t)
	w := s.dial(t)
	w.send(strings.Repeat("GET short\n", 10) + strings.Repeat("BF.EXISTS seen x\n", 20))
	for range 30 {
		w.reply()
	}
	contains(t, w.ask("INFO all"), "db0:keys=3,expires=1,avg_ttl=", "keyspace_hits:11\r", "keyspace_misses:2\r",
		"total_commands_processed:34\r", "cmdstat_set:calls=2,", "cmdstat_get:calls=10,", "cmdstat_bf.exists:calls=20,")
}

func TestKeyCountsOfALargeStore(t *testing.T) {
	const keys = 60_000
	ctx, c := t.Context(), startWithSmallMemtable(t).client(t, redis.Options{})
	for range 2 { // old versions must not count
		must(t, c.MSet(ctx, items(2*keys)...).Err())
	}
	equal(t, c.DBSize(ctx).Val(), keys)
	equal(t, len(c.Keys(ctx, "*").Val()), keys)
	var estimate int
	_, err := fmt.Sscanf(c.InfoMap(ctx, "keyspace").Item("Keyspace", "db0"), "keys=%d,", &estimate)
	if err != nil || estimate < keys/2 || estimate > 2*keys {
		t.Errorf("INFO estimates %d keys: %v", estimate, err)
	}
}

func TestClientListAndCommand(t *testing.T) {
	s := start(t)
	w := s.dial(t)
	w.expect("CLIENT SETNAME first", "+OK")
	ctx, c := t.Context(), s.client(t, redis.Options{ClientName: "second"})
	info, err := c.ClientInfo(ctx).Result()
	must(t, err)
	equal(t, fmt.Sprint(info.Name, info.Resp, info.LastCmd, strings.HasPrefix(info.LibName, "go-redis")), "second3client|infotrue")
	w.expect("CLIENT LIST", "$id=1 addr="+w.LocalAddr().String()+" laddr="+s.addr+" name=first …cmd=client|list …\nid=2 …name=second …\n")
	w.expect("CLIENT LIST ID 2 99", "$id=2 …")
	w.expect("CLIENT LIST TYPE pubsub", "$")
	w.expect(`CLIENT SETINFO lib-name "a\nid=3"`, "-ERR lib-name cannot contain …")

	commands, err := c.Command(ctx).Result()
	must(t, err)
	maps.DeleteFunc(commands, func(name string, _ *redis.CommandInfo) bool { return strings.Contains(name, "|") }) // subcommands
	w.expect("COMMAND COUNT", fmt.Sprint(":", len(commands)))
	exists := commands["bf.exists"]
	equal(t, fmt.Sprint(exists.Arity, exists.FirstKeyPos, exists.LastKeyPos, exists.ReadOnly), "3 1 1 true")
	manual, err := os.ReadFile("../../docs/kvserver.md")
	must(t, err)
	for name := range commands {
		if name = "`" + strings.ToUpper(name); !strings.Contains(string(manual), name+"`") && !strings.Contains(string(manual), name+" ") {
			t.Errorf("the manual lacks %s`", name)
		}
	}
}

func TestRedisCLIReports(t *testing.T) {
	cli := tool(t, "redis-cli")
	_, port := startWithThreeKeys(t)
	for flag, want := range map[string][]string{
		"--bigkeys": {"Sampled 3 keys", "long", "has 500 bytes", "1 MBbloom--s"},
		"--memkeys": {"Sampled 3 keys", "has 524 bytes", "Biggest MBbloom-- found"},
	} {
		out, err := exec.Command(cli, "-h", "127.0.0.1", "-p", port, flag).CombinedOutput()
		must(t, err)
		contains(t, string(out), want...)
	}

	// Without a terminal, redis-cli prints only when its buffer is full.
	stat := exec.Command(cli, "-h", "127.0.0.1", "-p", port, "--stat", "-i", "0.001")
	out, err := stat.StdoutPipe()
	must(t, errors.Join(err, stat.Start()))
	defer func() { _, _ = stat.Process.Kill(), stat.Wait() }()
	lines := bufio.NewScanner(out)
	for range 4 { // two are the heading
		lines.Scan()
	}
	var keys, clients, blocked, requests, more, connections int
	var memory string
	_, err = fmt.Sscanf(lines.Text(), "%d %s %d %d %d (+%d) %d", &keys, &memory, &clients, &blocked, &requests, &more, &connections)
	if err != nil || keys != 3 || !strings.ContainsAny(memory, "KM") || clients < 2 || blocked != 0 || requests < 4 || more != 1 || connections != 4 {
		t.Errorf("%q: %v", lines.Text(), err)
	}
}

func TestPrometheusExporter(t *testing.T) {
	exporter := tool(t, "prometheus-redis-exporter")
	s, _ := startWithThreeKeys(t)
	address := freeAddresses(t, 1)[0]
	cmd := exec.Command(exporter, "-redis.addr", "redis://"+s.addr, "-web.listen-address", address, "-export-client-list", "-check-single-keys", "long")
	runUntilListening(t, address, cmd)
	response, err := http.Get("http://" + address + "/metrics")
	must(t, err)
	page, err := io.ReadAll(response.Body)
	must(t, errors.Join(err, response.Body.Close()))
	contains(t, string(page), "redis_up 1\n", `redis_exporter_last_scrape_error{err=""} 0`, `redis_db_keys{db="db0"} 3`,
		`redis_db_keys_expiring{db="db0"} 1`, "redis_connected_clients 2\n", "redis_keyspace_misses_total 2\n",
		`redis_commands_total{cmd="set"} 2`, `redis_key_size{db="db0",key="long"} 500`, "redis_connected_client", "redis_slowlog_length 0\n",
		"redis_memory_used_bytes ", "redis_net_input_bytes_total ", "redis_cpu_user_seconds_total ", `role="master"`)
}

// Each step adds to two filters and counts itself, so a backup must hold whole steps.
func TestBackupOfARunningServer(t *testing.T) {
	const each = 500
	kvctl := filepath.Join(t.TempDir(), "kvctl.exe")
	must(t, exec.Command("go", "build", "-o", kvctl, "../../cmd/kvctl").Run())
	s := startWithSmallMemtable(t)
	ctx, c, all := t.Context(), s.client(t, redis.Options{}), items(1000*each)
	must(t, c.CFReserve(ctx, "c", 100_000).Err())
	must(t, c.ExpireAt(ctx, "c", time.Unix(9_000_000_000, 0)).Err())
	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		var err error
		for batch := range slices.Chunk(all, each) {
			select {
			case <-stop:
			case <-time.After(time.Millisecond):
				_, stepErr := c.TxPipelined(ctx, func(p redis.Pipeliner) error {
					p.BFMAdd(ctx, "b", batch...)
					p.CFInsert(ctx, "c", nil, batch...)
					return p.Incr(ctx, "steps").Err()
				})
				err = errors.Join(err, stepErr)
			}
		}
		stopped <- err
	}()
	for _, after := range []int{1, 30, 60} { // the later ones are among snapshots and compactions
		var acked int
		eventually(t, "there are more steps", func() bool {
			acked, _ = c.Get(ctx, "steps").Int()
			return acked >= after
		})
		backup := filepath.Join(t.TempDir(), "backup")
		if out, err := exec.Command(kvctl, "backup", s.cmd.Args[2], backup).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		restored := launch(t, command(backup)).client(t, redis.Options{})
		steps, err := restored.Get(ctx, "steps").Int()
		must(t, err)
		equal(t, steps >= acked, true)
		equal(t, restored.CFInfo(ctx, "c").Val().NumItemsInserted, int64(steps*each))
		equal(t, restored.ExpireTime(ctx, "c").Val(), 9_000_000_000*time.Second)
		for _, found := range []*redis.BoolSliceCmd{restored.BFMExists(ctx, "b", all[:steps*each]...), restored.CFMExists(ctx, "c", all[:steps*each]...)} {
			must(t, found.Err())
			equal(t, slices.Contains(found.Val(), false), false)
		}
	}
	close(stop)
	must(t, <-stopped)
}

func TestRealFullDisk(t *testing.T) {
	dir := smalldisk.Dir(t)
	s := launch(t, command(dir))
	w, random, value := s.dial(t), rand.NewChaCha8([32]byte{}), make([]byte, 10_000)
	set := func(i int) string {
		_, _ = random.Read(value)
		w.send(request("SET", fmt.Sprint("key", i), string(value)))
		return w.reply()
	}
	for _, escape := range []string{"DEL", "FLUSHALL"} {
		w.ask("CF.ADD " + escape + " old")
		keys, reply := 0, set(0)
		for ; reply == "+OK"; reply = set(keys) {
			keys++
		}
		contains(t, reply, "-ERR ", "no space left")
		equal(t, keys > 500, true)
		w.expect(fmt.Sprint("STRLEN key", keys-1), ":10000")
		w.expect("CF.EXISTS "+escape+" old", ":1")
		// The store may find a little room again, so either outcome is right if it is whole.
		added := w.ask("CF.ADD "+escape+" new") == ":1"
		w.expect("CF.COUNT "+escape+" new", fmt.Sprint(":", count(added)))

		if escape == "FLUSHALL" {
			w.expect("FLUSHALL", "+OK")
		} else {
			for i := range keys {
				w.expect(fmt.Sprint("DEL key", i), ":1")
			}
		}
		for i := range 500 {
			eventually(t, "writes resume after "+escape, func() bool { return set(i) == "+OK" })
		}
	}
	s.stop(os.Kill)
	launch(t, command(dir)).dial(t).expect("DBSIZE", ":500")
}
