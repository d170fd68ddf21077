package tests

import (
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/siftkv/siftkv/kv"
)

func forEachStyle(t *testing.T, test func(t *testing.T, m *mirror)) {
	t.Helper()
	for _, style := range []kv.Compaction{kv.Leveled, kv.Tiered} {
		t.Run(string(style), func(t *testing.T) {
			t.Parallel()
			// The clock moves only while every goroutine waits, so a sleep outlasts all background work.
			synctest.Test(t, func(t *testing.T) {
				opts := tiny()
				opts.Compaction = style
				test(t, openMirror(t, opts))
			})
		})
	}
}

func TestExpiryIsKeptToTheMillisecond(t *testing.T) {
	forEachStyle(t, func(t *testing.T, m *mirror) {
		key, expires := []byte("a"), time.Now().Add(time.Hour)
		m.put("a", "older")
		must(t, m.Compact(kv.Range{}))
		must(t, m.PutUntil(key, []byte("1"), expires))
		must(t, m.Update(key, func([]byte) ([]byte, error) { return []byte("2"), nil }))
		m.reopen()
		time.Sleep(time.Hour - time.Millisecond)
		snapshot := m.NewSnapshot()
		if value, got, err := m.AppendValueAndExpiry(nil, key); string(value) != "2" || !got.Equal(expires) {
			t.Fatalf("got %q until %v, %v", value, got, err)
		}
		time.Sleep(time.Millisecond)
		if trace, err := m.Explain(key); trace.Found || !trace.Expires.Equal(expires) || trace.Steps[len(trace.Steps)-1].Why != "expired" {
			t.Errorf("got %+v, %v", trace, err)
		}
		clear(m.want)
		m.check()
		must(t, m.Compact(kv.Range{}))
		m.check()
		checkContents(t, snapshot, map[string]string{"a": "2"})
	})
}

func TestExpiryTakesAnyTime(t *testing.T) {
	m := openMirror(t, tiny())
	for _, past := range []time.Time{time.Unix(0, 0), time.Unix(-5, 0), time.Unix(-1<<60, 0), time.Time{}.Add(1)} {
		must(t, m.PutUntil([]byte(past.String()), nil, past))
	}
	for _, future := range []time.Time{{}, time.Unix(1<<62, 0), time.UnixMilli(math.MaxInt64).Add(time.Millisecond), time.Now().AddDate(9000, 0, 0)} {
		must(t, m.PutUntil([]byte(future.String()), nil, future))
		m.want[future.String()] = ""
	}
	m.check()
	must(t, m.Flush())
	m.check()
}

func TestWhollyExpiredTablesGoWithoutARewrite(t *testing.T) {
	forEachStyle(t, func(t *testing.T, m *mirror) {
		random := seeded(1)
		for i := range 2000 {
			must(t, m.PutUntil([]byte(numbered(i)), []byte(noise(random, 100)), time.Now().Add(time.Hour+time.Duration(100+i/4)*time.Millisecond)))
		}
		must(t, m.Flush())
		time.Sleep(time.Minute)
		before := m.Stats()
		time.Sleep(time.Hour)
		if after := m.Stats(); before.Tables < 5 || after.Tables != 0 || after.CompactionBytes != before.CompactionBytes {
			t.Errorf("%d tables became %d, and %d bytes were rewritten", before.Tables, after.Tables, after.CompactionBytes-before.CompactionBytes)
		}
	})
}

func TestExpiredSpaceReturnsInAnIdleStore(t *testing.T) {
	forEachStyle(t, func(t *testing.T, m *mirror) {
		random := seeded(1)
		m.fill(random, 3000, 100)
		for _, i := range random.Perm(3000)[:2700] {
			must(t, m.PutUntil([]byte(numbered(i)), []byte(noise(random, 100+3000*(i%20/19))), time.Now().Add(time.Minute)))
			delete(m.want, numbered(i))
		}
		m.reopen()
		time.Sleep(2 * time.Minute)
		if used, limit := m.files().bytes(), m.spaceLimit(); used > limit {
			t.Errorf("the store takes %d bytes, and the limit is %d", used, limit)
		}
		m.check()
	})
}

func TestSeenKeysLevelOff(t *testing.T) {
	forEachStyle(t, func(t *testing.T, m *mirror) {
		const perSecond, ttl, keyBytes = 100, 20, 40
		random := seeded(1)
		for second := range 10 * ttl {
			var b kv.Batch
			for range perSecond {
				b.PutUntil([]byte(noise(random, keyBytes)), nil, time.Now().Add(ttl*time.Second))
			}
			must(t, m.Write(&b))
			time.Sleep(time.Second)
			if s := m.Stats(); s.Entries > 2*perSecond*ttl {
				t.Fatalf("after %d s there are %d entries for %d live keys", second, s.Entries, perSecond*ttl)
			}
		}
		time.Sleep(2 * ttl * time.Second)
		if _, err := m.Expiry([]byte("any")); !errors.Is(err, kv.ErrNotFound) || m.Stats().Tables != 0 {
			t.Errorf("%v, and %d tables are left", err, m.Stats().Tables)
		}
	})
}

func TestGetManyWithExpiry(t *testing.T) {
	m, later := openMirror(t, tiny()), time.Now().Add(time.Hour).Truncate(time.Millisecond)
	keys := [][]byte{[]byte("expired"), []byte("later"), []byte("never"), []byte("absent")}
	must(t, errors.Join(m.PutUntil(keys[0], nil, time.Unix(1, 0)), m.PutUntil(keys[1], nil, later), m.Put(keys[2], nil)))
	check := func(i int, value []byte, expires time.Time) bool {
		if (value != nil) != (i == 1 || i == 2) || !expires.Equal([]time.Time{1: later, 3: {}}[i]) {
			t.Errorf("%s has %q until %v", keys[i], value, expires)
		}
		return true
	}
	snapshot, tx := m.NewSnapshot(), m.Begin()
	must(t, errors.Join(m.GetManyWithExpiry(keys, check), snapshot.GetManyWithExpiry(keys, check), tx.GetManyWithExpiry(keys, check)))

	must(t, tx.GetManyWithExpiry([][]byte{keys[1], keys[1]}, func(_ int, value []byte, expires time.Time) bool {
		return tx.PutUntil(keys[1], append(value, 'x'), expires.Add(time.Second)) == nil
	}))
	must(t, errors.Join(tx.Commit(), snapshot.Close()))
	if value, expires, err := m.AppendValueAndExpiry(nil, keys[1]); string(value) != "xx" || expires.Sub(later) != 2*time.Second {
		t.Errorf("got %q until %v, %v", value, expires, err)
	}
}
