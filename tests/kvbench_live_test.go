package tests

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

func (b kvbench) testLiveStore(t *testing.T) {
	const keys = 2000
	dir := t.TempDir()
	db, err := kv.Open(dir, &kv.Options{MemtableSize: 64 << 10, Prefix: filterblock.FixedPrefix(6), NoSync: true})
	must(t, err)
	put := func(n int) error {
		return db.Put(fmt.Appendf(nil, "key%04d", n%keys*7919%keys), fmt.Append(nil, "value ", n))
	}
	for n := range keys {
		must(t, put(n))
	}
	var stop atomic.Bool
	var writer sync.WaitGroup
	var writeErr error
	writer.Go(func() {
		for n := keys; writeErr == nil && !stop.Load(); n++ {
			writeErr = put(n)
		}
	})
	defer func() {
		stop.Store(true)
		writer.Wait()
		must(t, writeErr)
		must(t, db.Close())
	}()

	// The report checks that the passes with and without filters met the same tables.
	for range 3 {
		if r := b.report(t, "--ops 10k --cache 0", "--db", dir); r.Settings.Keys != keys {
			t.Errorf("got %d keys, want %d", r.Settings.Keys, keys)
		}
	}
	b.succeeds(t, "sweep", "--db", dir, "--ops=1k", "--filter=bloom", "--bits=8")
	if db.Stats().Compactions == 0 {
		t.Error("the writer replaced no table")
	}
}

func (b kvbench) testHiddenKeys(t *testing.T) {
	key := func(i int) []byte { return fmt.Appendf(nil, "key%04d", i) }
	dir := b.store(t, filterblock.Bloom(10), func(db *kv.DB) {
		for i := range 2000 {
			must(t, db.PutUntil(key(i), []byte("value"), time.Now().Add(time.Hour)))
		}
		must(t, db.Compact(kv.Range{}))
		must(t, db.PutUntil(key(0), []byte("expired"), time.Unix(1, 0)))
		must(t, db.DeleteRange(kv.Prefix([]byte("key001"))))
		must(t, db.Flush())
		must(t, db.DeleteRange(kv.Prefix([]byte("key002"))))
	})
	const live = 2000 - 1 - 10 - 10
	if r := b.report(t, "--ops 10k --cache 0", "--db", dir); r.Settings.Keys != live {
		t.Errorf("got %d keys, want %d", r.Settings.Keys, live)
	}
	lookups := b.file(t, "key0000\nkey0001\nkey0010\nkey0020\n")
	var r kvbenchReport // b.report wants a block for each table searched, and a range tombstone needs none
	must(t, json.Unmarshal([]byte(b.succeeds(t, "--json", "--db", dir, "--lookups", lookups)), &r))
	if on := r.Replayed.On; on.Found != 1 || on.Deleted != 3 {
		t.Errorf("want one key found and three deleted: %+v", on)
	}
	var s kvbenchSweep
	must(t, json.Unmarshal([]byte(b.succeeds(t, "sweep", "--json", "--db", dir, "--ops=1k", "--bits=8")), &s))
	if s.Settings.Keys != live {
		t.Errorf("the sweep got %d keys, want %d", s.Settings.Keys, live)
	}
}

// Ten keys expire in each millisecond for ten seconds, so some do in every pass.
func (b kvbench) testKeysExpireMeanwhile(t *testing.T) {
	const keys = 100_000
	dir, start := t.TempDir(), time.Now()
	db, err := kv.Open(dir, &kv.Options{Prefix: filterblock.FixedPrefix(8)})
	must(t, err)
	must(t, db.Ingest(func(in *kv.Ingester) error {
		for i := range keys {
			expires := start.Add(time.Duration(i*7919%keys) * 100 * time.Microsecond)
			must(t, in.PutUntil(fmt.Appendf(nil, "key%06d", i), nil, expires))
		}
		return in.Put([]byte("key000000"), nil)
	}))
	must(t, db.Close())
	if screen := b.succeeds(t, "--db", dir, "--ops=40k"); !strings.Contains(screen, "Reads per present key") {
		t.Errorf("want a report on the present keys:\n%s", screen)
	}
}
