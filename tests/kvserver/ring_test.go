package kvserver_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// The manual's recipe starts here.

func newRing(options *redis.RingOptions) *redis.Ring {
	// A shard that is never marked as down keeps its keys.
	options.HeartbeatFn = func(context.Context, *redis.Client) bool { return true }
	ring := redis.NewRing(options)
	ring.AddHook(oneShard{ring})
	return ring
}

// oneShard refuses a command whose keys are on different shards.
type oneShard struct{ ring *redis.Ring }

func (h oneShard) check(cmd redis.Cmder) error {
	step := map[string]int{
		"mset": 2, "msetnx": 2, "mget": 1, "del": 1, "unlink": 1, "exists": 1, "rename": 1, "renamenx": 1,
	}[cmd.Name()]
	allKeys := slices.Contains([]string{"scan", "keys", "dbsize", "flushdb", "flushall"}, cmd.Name())
	shards := map[*redis.Client]bool{}
	for i := 1; step > 0 && i < len(cmd.Args()); i += step {
		key := cmd.Args()[i]
		if bytes, ok := key.([]byte); ok {
			key = string(bytes)
		}
		shard, err := h.ring.GetShardClientForKey(fmt.Sprint(key))
		if err != nil {
			return err
		}
		shards[shard] = true
	}
	if len(shards) > 1 || allKeys {
		return fmt.Errorf("%s needs more than one shard", cmd.Name())
	}
	return nil
}

func (h oneShard) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h oneShard) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if err := h.check(cmd); err != nil {
			return err
		}
		return next(ctx, cmd)
	}
}

func (h oneShard) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		for _, cmd := range cmds {
			if err := h.check(cmd); err != nil {
				return err
			}
		}
		return next(ctx, cmds)
	}
}

// The manual's recipe ends here.

func TestManualHasTheRingRecipe(t *testing.T) {
	source, err := os.ReadFile("ring_test.go")
	manual, manualErr := os.ReadFile("../../docs/kvserver.md")
	must(t, errors.Join(err, manualErr))
	_, recipe, _ := strings.Cut(string(source), "// The manual's recipe starts here.")
	recipe, _, _ = strings.Cut(recipe, "// The manual's recipe ends here.")
	if !strings.Contains(string(manual), strings.TrimSpace(recipe)) {
		t.Error("the manual's recipe differs from the one that is tested")
	}
}

func TestRingWithSeveralKeys(t *testing.T) {
	ctx, shards := t.Context(), startShards(t)
	ring := newRing(&redis.RingOptions{
		Addrs:    map[string]string{"a": shards[0].addr, "b": shards[1].addr, "c": shards[2].addr},
		Password: password,
	})
	defer func() { must(t, ring.Close()) }()
	keys := words(30)
	var pairs, taggedPairs []any
	for _, key := range keys {
		pairs = append(pairs, key, "v")
		taggedPairs = append(taggedPairs, "{user}"+key, "v")
	}

	_, pipelineErr := ring.Pipelined(ctx, func(p redis.Pipeliner) error { return p.MSet(ctx, pairs...).Err() })
	for _, err := range []error{
		pipelineErr, ring.MSet(ctx, pairs...).Err(), ring.MGet(ctx, keys...).Err(),
		ring.Del(ctx, keys...).Err(), ring.Exists(ctx, keys...).Err(), ring.Scan(ctx, 0, "", 10).Err(),
		ring.MSetNX(ctx, pairs...).Err(), ring.Unlink(ctx, keys...).Err(), ring.DBSize(ctx).Err(), ring.FlushAll(ctx).Err(),
	} {
		equal(t, strings.HasSuffix(fmt.Sprint(err), "needs more than one shard"), true)
	}

	must(t, ring.MSet(ctx, taggedPairs...).Err())
	_, err := ring.Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, key := range keys {
			p.Set(ctx, key, "v", 0)
		}
		return nil
	})
	must(t, err)
	for _, key := range keys {
		equal(t, ring.Get(ctx, key).Val(), "v")
		equal(t, ring.Get(ctx, "{user}"+key).Val(), "v")
	}
}
