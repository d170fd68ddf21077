package kvserver_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// These are the recipes in docs/kvserver.md.

func allow(ctx context.Context, c *redis.Client, user string, limit int64) (bool, error) {
	var count *redis.IntCmd
	_, err := c.TxPipelined(ctx, func(p redis.Pipeliner) error {
		count = p.Incr(ctx, "rate:"+user)
		p.ExpireNX(ctx, "rate:"+user, time.Hour)
		return nil
	})
	return err == nil && count.Val() <= limit, err
}

func double(ctx context.Context, c *redis.Client, key string) error {
	for {
		err := c.Watch(ctx, func(tx *redis.Tx) error {
			n, err := tx.Get(ctx, key).Int64()
			if err != nil {
				return err
			}
			_, err = tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Set(ctx, key, 2*n, 0).Err() })
			return err
		}, key)
		if !errors.Is(err, redis.TxFailedErr) {
			return err
		}
	}
}

func firstVisitToday(ctx context.Context, c *redis.Client, user string, now time.Time) (bool, error) {
	var added *redis.BoolCmd
	key := "visitors:" + now.UTC().Format(time.DateOnly)
	_, err := c.TxPipelined(ctx, func(p redis.Pipeliner) error {
		added = p.BFAdd(ctx, key, user)
		p.ExpireNX(ctx, key, 48*time.Hour)
		return nil
	})
	return err == nil && added.Val(), err
}

func TestManualHasTheRecipes(t *testing.T) {
	source, err := os.ReadFile("recipes_test.go")
	must(t, err)
	manual, err := os.ReadFile("../../docs/kvserver.md")
	must(t, err)
	for _, name := range []string{"allow", "double", "firstVisitToday"} {
		_, rest, _ := strings.Cut(string(source), "\nfunc "+name+"(")
		body, _, found := strings.Cut(rest, "\n}\n")
		if !found || !strings.Contains(string(manual), body) {
			t.Errorf("the manual's %s is not the one that is tested", name)
		}
	}
}

func TestRecipesSurviveSIGKILL(t *testing.T) {
	for _, protocol := range []int{2, 3} {
		ctx, dir, today := t.Context(), t.TempDir(), time.Now()
		s := launch(t, command(dir))
		c := s.client(t, redis.Options{Protocol: protocol})
		must(t, c.Set(ctx, "page", "cached", time.Hour).Err())
		must(t, c.Set(ctx, "n", 1, 0).Err())
		equal(t, c.SetNX(ctx, "lock", "mine", time.Hour).Val(), true)
		var clients sync.WaitGroup
		var allowed, first [8]int
		for i := range allowed {
			clients.Go(func() {
				for range 5 {
					ok, limitErr := allow(ctx, c, "ann", 25)
					isFirst, visitErr := firstVisitToday(ctx, c, "ann", today)
					equal(t, errors.Join(limitErr, visitErr, double(ctx, c, "n")), nil)
					allowed[i] += count(ok)
					first[i] += count(isFirst)
				}
			})
		}
		clients.Wait()
		equal(t, sum(allowed[:]), 25)
		equal(t, sum(first[:]), 1)
		expiries := map[string]time.Duration{}
		for _, key := range c.Keys(ctx, "*").Val() {
			expiries[key] = c.PExpireTime(ctx, key).Val()
			equal(t, expiries[key] > 0, key != "n")
		}
		equal(t, len(expiries), 5)
		s.stop(os.Kill)

		c = launch(t, command(dir)).client(t, redis.Options{Protocol: protocol})
		for key, want := range expiries {
			equal(t, c.PExpireTime(ctx, key).Val(), want)
		}
		equal(t, c.Get(ctx, "page").Val(), "cached")
		equal(t, c.Get(ctx, "n").Val(), "1099511627776") // doubled 40 times
		ok, limitErr := allow(ctx, c, "ann", 25)
		isFirst, visitErr := firstVisitToday(ctx, c, "ann", today)
		must(t, errors.Join(limitErr, visitErr))
		equal(t, ok || isFirst, false)
		equal(t, c.Do(ctx, "DELEX", "lock", "IFEQ", "theirs").Val(), any(int64(0)))
		equal(t, c.Do(ctx, "DELEX", "lock", "IFEQ", "mine").Val(), any(int64(1)))
	}
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

func sum(list []int) (total int) {
	for _, n := range list {
		total += n
	}
	return total
}
