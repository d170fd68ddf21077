package kvserver_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
)

func TestReplies(t *testing.T) {
	script, err := os.ReadFile("testdata/replies.txt")
	must(t, err)
	s := start(t)
	var w *wire
	for line := range strings.Lines(string(script)) {
		if command, want, ok := strings.Cut(strings.TrimSpace(line), " => "); ok {
			w.expect(command, want)
		} else {
			w = s.dial(t)
		}
	}
}

// Runs of lookups are answered together, which must not show.
func TestPipelineKeepsItsOrder(t *testing.T) {
	w := start(t).dial(t)
	var commands, want []string
	for i := range 3000 {
		commands = append(commands, fmt.Sprintf("CF.EXISTS c %d\nCF.ADD c %[1]d\nCF.EXISTS c %[1]d\nBF.EXISTS c %[1]d\nCF.DEL c %[1]d\nINCR n\n", i))
		want = append(want, ":0", ":1", ":1", ":0", ":1", fmt.Sprint(":", i+1))
	}
	w.send(strings.Join(commands, "") + strings.Repeat("CF.EXISTS c 1\n", 1000) + "QUIT\nPING\n")
	equal(t, w.rest(), strings.Join(want, "\r\n")+strings.Repeat("\r\n:0", 1000)+"\r\n+OK\r\n")
}

func TestGoRedis(t *testing.T) {
	for _, protocol := range []int{2, 3} {
		ctx, c := t.Context(), start(t).client(t, redis.Options{Protocol: protocol, ClientName: "test"})
		must(t, c.BFReserve(ctx, "b", 0.000001, 100).Err())
		equal(t, slices.Contains(c.BFMAdd(ctx, "b", items(1000)...).Val(), false), false)
		equal(t, fmt.Sprint(c.BFMExists(ctx, "b", "item999", "other").Val()), "[true false]")
		info, err := c.BFInfo(ctx, "b").Result()
		must(t, err)
		equal(t, info, redis.BFInfo{Capacity: 1500, Size: info.Size, Filters: 4, ItemsInserted: 1000, ExpansionRate: 2})

		must(t, c.CFReserve(ctx, "c", 4).Err())
		equal(t, len(c.CFInsert(ctx, "c", nil, items(400)...).Val()), 400)
		equal(t, c.CFInfo(ctx, "c").Val().NumItemsInserted, 400)
		equal(t, fmt.Sprint(c.CFAdd(ctx, "c", "x").Err()), "Maximum expansions reached")

		large := strings.Repeat("0123456789", 1<<20)
		must(t, c.Set(ctx, "large", large, 0).Err())
		equal(t, c.Get(ctx, "large").Val() == large, true)
		equal(t, errors.Is(c.Get(ctx, "nothing").Err(), redis.Nil), true)
		equal(t, c.InfoMap(ctx).Item("Filters", "filters"), "2")
	}
}

func TestScan(t *testing.T) {
	ctx, c := t.Context(), start(t).client(t, redis.Options{})
	must(t, c.MSet(ctx, items(1000)...).Err())
	must(t, c.BFAdd(ctx, "item filter", "x").Err())
	seen := map[string]bool{}
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		keys, next, err := c.Scan(ctx, cursor, "it*", 7).Result()
		must(t, err)
		for _, key := range keys {
			seen[key] = true
			must(t, c.Del(ctx, key).Err())
		}
		cursor = next
	}
	equal(t, len(seen), 501)
}

func TestDumpsMoveBetweenServers(t *testing.T) {
	ctx, from, to := t.Context(), start(t).client(t, redis.Options{}), start(t).client(t, redis.Options{})
	must(t, from.BFReserve(ctx, "BF", 0.01, 2_000_000).Err())
	must(t, from.CFReserve(ctx, "CF", 1_000_000).Err())
	for _, kind := range []string{"BF", "CF"} {
		must(t, from.Do(ctx, append([]any{kind + ".INSERT", kind, "ITEMS"}, items(500)...)...).Err())
		for iter, chunks := int64(0), 0; ; chunks++ {
			reply, err := from.Do(ctx, kind+".SCANDUMP", kind, iter).Slice()
			must(t, err)
			if iter = reply[0].(int64); iter == 0 {
				equal(t, chunks > 2, true)
				break
			}
			if err := to.Do(ctx, kind+".EXISTS", kind, "item1").Err(); chunks > 0 && !strings.Contains(fmt.Sprint(err), "partly loaded") {
				t.Errorf("after %d chunks a query gave %v", chunks, err)
			}
			must(t, to.Do(ctx, kind+".LOADCHUNK", kind, iter, reply[1]).Err())
		}
		found, err := to.Do(ctx, append([]any{kind + ".MEXISTS", kind}, items(500)...)...).BoolSlice()
		must(t, err)
		equal(t, slices.Contains(found, false), false)
	}
}

func TestReadersSeeWholeTransactions(t *testing.T) {
	ctx, c := t.Context(), start(t, "--no-sync").client(t, redis.Options{})
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for i := range 200 {
				_, err := c.TxPipelined(ctx, func(p redis.Pipeliner) error {
					p.Incr(ctx, "a")
					p.Incr(ctx, "b")
					return nil
				})
				equal(t, errors.Join(err, c.MSet(ctx, "c", i, "d", i).Err()), nil)
				if v := c.MGet(ctx, "a", "b", "c", "d").Val(); len(v) != 4 || v[0] != v[1] || v[2] != v[3] {
					t.Errorf("read %v", v)
				}
			}
		})
	}
	clients.Wait()
	equal(t, c.Get(ctx, "a").Val(), "800")
}
