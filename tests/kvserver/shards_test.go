package kvserver_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// tool returns a program that most machines lack, if the environment demands it.
func tool(t *testing.T, name string) string {
	if os.Getenv("SIFT_TEST_REDIS_TOOLS") == "" {
		t.Skipf("set SIFT_TEST_REDIS_TOOLS=1 to test with %s", name)
	}
	path, err := exec.LookPath(name)
	must(t, err)
	return path
}

func TestRedisCLI(t *testing.T) {
	cli := tool(t, "redis-cli")
	host, port, err := net.SplitHostPort(start(t).addr)
	must(t, err)
	for _, c := range []struct{ args, input, want string }{
		{"", "bf.add users user3\nbf.madd users user4 user5\nbf.exists users user1\nbf.mexists users user4 user8\n", "1 1 1 0 1 0"},
		{"", "CF.RESERVE f 1000\nCF.ADD f a\nCF.EXISTS f a\nCF.DEL f a\nCF.EXISTS f a\nDEL f\n", "OK 1 1 1 0 1"},
		{"-3 bf.exists users user3", "", "(true)"},
		{"--pipe", "SET a 1\r\nSET b 2\r\n", "errors: 0, replies: 2"},
		{"--scan", "", "a b users"},
	} {
		cmd := exec.Command(cli, append([]string{"-h", host, "-p", port}, strings.Fields(c.args)...)...)
		cmd.Stdin = strings.NewReader(c.input)
		out, err := cmd.CombinedOutput()
		if got := strings.Join(strings.Fields(string(out)), " "); err != nil || !strings.HasSuffix(got, c.want) {
			t.Errorf("%s%s gave %q, %v; want %q", c.args, c.input, got, err, c.want)
		}
	}
}

const password = "secret"

func startShards(t *testing.T) []*server {
	flag := "--password-file=" + writeFile(t, []byte(password))
	return []*server{start(t, flag), start(t, flag), start(t, flag)}
}

// failWithTheirShard stores keys through a router and kills a shard. Exactly that
// shard's keys must then fail, once noticed has returned: none may look absent.
func failWithTheirShard(t *testing.T, shards []*server, noticed func(), put func(key string) error, has func(key string) (bool, error)) {
	var keys []string
	for i := range 60 {
		keys = append(keys, fmt.Sprintf("%x", i*2654435))
		must(t, put(keys[i]))
	}
	lost := map[string]bool{}
	for i, s := range shards {
		held, _ := s.client(t, redis.Options{Password: password}).Scan(t.Context(), 0, "", 100).Val()
		if len(held) == 0 {
			t.Fatalf("shard %d got no keys", i)
		}
		for _, key := range held {
			lost[key] = i == 0
		}
	}
	shards[0].stop(os.Kill)
	noticed()
	for _, key := range keys {
		if found, err := has(key); (err != nil) != lost[key] || err == nil && !found {
			t.Errorf("%s, whose shard is down: %v, gave %v, %v", key, lost[key], found, err)
		}
	}
}

func TestRing(t *testing.T) {
	ctx, shards := t.Context(), startShards(t)
	beats := make(chan struct{})
	ring := redis.NewRing(&redis.RingOptions{
		Addrs:    map[string]string{"a": shards[0].addr, "b": shards[1].addr, "c": shards[2].addr},
		Password: password,
		// A shard that is never voted down keeps its keys.
		HeartbeatFn: func(context.Context, *redis.Client) bool {
			select {
			case beats <- struct{}{}:
			default:
			}
			return true
		},
		HeartbeatFrequency: time.Millisecond, MaxRetries: -1, DialerRetries: 1, DialerRetryTimeout: time.Millisecond,
	})
	defer func() { must(t, ring.Close()) }()
	failWithTheirShard(t, shards, func() {
		for range 30 { // by default, three for a shard would move its keys
			<-beats
		}
	},
		func(key string) error { return ring.BFAdd(ctx, key, "item").Err() },
		func(key string) (bool, error) { return ring.BFExists(ctx, key, "item").Result() })
}

func TestTwemproxy(t *testing.T) {
	nutcracker := tool(t, "nutcracker")
	shards := startShards(t)
	free := freeAddresses(t, 2)
	proxy := &server{addr: free[0]}
	_, statsPort, _ := net.SplitHostPort(free[1])
	config := fmt.Sprintf(`sift:
  listen: %s
  redis: true
  redis_auth: %s
  hash: murmur
  distribution: ketama
  auto_eject_hosts: false
  timeout: 30000
  servers:
    - %s:1 a
    - %s:1 b
    - %s:1 c
`, proxy.addr, password, shards[0].addr, shards[1].addr, shards[2].addr)
	cmd := exec.Command(nutcracker, "-c", writeFile(t, []byte(config)), "-a", "127.0.0.1", "-s", statsPort)
	runUntilListening(t, proxy.addr, cmd)

	// The proxy knows neither HELLO nor inline commands.
	w := proxy.dial(t)
	ask := func(words ...string) (string, error) {
		w.send(fmt.Sprintf("*%d\r\n", len(words)))
		for _, word := range words {
			w.send(fmt.Sprintf("$%d\r\n%s\r\n", len(word), word))
		}
		reply := w.reply()
		if reply[0] == '-' {
			return "", errors.New(reply)
		}
		return reply, nil
	}
	for _, c := range [][2]string{{"AUTH " + password, "+OK"}, {"MSET p 1 q 2 r 3 s 4", "+OK"}, {"INCR p", ":2"}, {"MGET p q x s", "[$2 $2 nil $4]"}, {"DEL p q r s", ":4"}} {
		reply, err := ask(strings.Fields(c[0])...)
		must(t, err)
		equal(t, reply, c[1])
	}
	failWithTheirShard(t, shards, func() {},
		func(key string) error { _, err := ask("SET", key, "v"); return err },
		func(key string) (bool, error) { reply, err := ask("GET", key); return reply == "$v", err })
}
