package kv_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

func TestStatsString(t *testing.T) {
	shape := kv.Shape{Tables: 2, Entries: 3000, Tombstones: 7, TableBytes: 3 << 20, FilterBytes: 3750, BitsPerKey: 10, ExpectedFalsePositives: 0.0096}
	outcomes := kv.Outcomes{OutOfRange: 4, RuledOut: 99, FalsePositives: 1, Found: 5, Deleted: 2}
	s := kv.Stats{
		Filter: filterblock.Bloom(10), Prefix: filterblock.NoPrefix(), MemtableSize: 32 << 20, MemtableBytes: 100,
		Shape: shape, Outcomes: outcomes,
		Levels:  []kv.LevelStats{{}, {Level: 6, Shape: shape, Outcomes: outcomes, FilterKinds: []filterblock.Kind{"bloom", "ribbon"}}},
		Lookups: 114, MemtableHits: 3, CacheHits: 2, BlockReads: 6, BytesRead: 12 << 10, CacheBytes: 8 << 10,
		Flushes: 2, Compactions: 1, LogBytes: 4 << 20, FlushBytes: 3 << 20, CompactionBytes: 3 << 20, WriteAmplification: 2,
		Stalls: 1, StallTime: 1500 * time.Microsecond, Snapshots: 1, BackgroundError: "flush: disk full",
	}
	const want = `filter bloom:10, prefix filter none, memtable 100 B of 32.0 MiB

level  tables  entries  tombstones  size     filter        bits/key  memory   expected false pos.
6      2       3000     7           3.0 MiB  bloom+ribbon  10.0      3.7 KiB  0.960%
all    2       3000     7           3.0 MiB                10.0      3.7 KiB  0.960%

1000 lookups of absent keys should read at most about 9.6 blocks

lookups: 114, of which memtables answered 3
level  out of range  ruled out  false positive  found  deleted  measured false pos.
6      4             99         1               5      2        1.000%
all    4             99         1               5      2        1.000%

blocks: 6 from files (12.0 KiB), 2 from the cache, which holds 8.0 KiB

logged: 4.0 MiB, flushes: 2 (3.0 MiB), compactions: 1 (3.0 MiB)
write amplification: 2.00, stalls: 1 (2ms)

open snapshots: 1

background error: flush: disk full`
	if got := fmt.Sprint(s); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestStatsSurviveJSON(t *testing.T) {
	db, err := kv.Open("store", &kv.Options{FS: vfs.NewMem(), Filter: filterblock.Ribbon(7.5)})
	if err != nil {
		t.Fatal(err)
	}
	empty := db.Stats() // its ratios have nothing to divide by
	err = errors.Join(db.Put([]byte("k"), nil), db.Compact(kv.Range{}))
	if _, getErr := db.Get([]byte("k")); errors.Join(err, getErr) != nil {
		t.Fatal(err, getErr)
	}
	used := db.Stats()
	if err := db.Close(); err != nil || used.Levels[6].Found != 1 || used.WriteAmplification <= 1 {
		t.Fatalf("%v\n%v", err, used)
	}
	for _, want := range []kv.Stats{empty, used, db.Stats()} {
		var got kv.Stats
		data, err := json.Marshal(want)
		if err = errors.Join(err, json.Unmarshal(data, &got)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s came back as %#v, %v", data, got, err)
		}
	}
}

// tablelessFS refuses new tables while full is set.
type tablelessFS struct {
	vfs.FS
	full atomic.Bool
}

func (f *tablelessFS) Create(name string) (vfs.File, error) {
	if f.full.Load() && strings.HasSuffix(name, ".sst") {
		return nil, errors.New("disk full")
	}
	return f.FS.Create(name)
}

func TestLoggerGetsEvents(t *testing.T) {
	var logged bytes.Buffer
	fsys := &tablelessFS{FS: vfs.NewMem()}
	db, err := kv.Open("store", &kv.Options{FS: fsys, MemtableSize: 1 << 10, Logger: slog.New(slog.NewTextHandler(&logged, nil))})
	if err != nil {
		t.Fatal(err)
	}
	// Writes go on until the background flush has failed and left no room.
	fsys.full.Store(true)
	for i := 0; err == nil && i < 100; i++ {
		err = db.Put([]byte{byte(i)}, make([]byte, 600))
	}
	if got := db.Stats().BackgroundError; !strings.Contains(got, "disk full") {
		t.Errorf("BackgroundError is %q after %v", got, err)
	}
	fsys.full.Store(false)
	if err := errors.Join(db.Compact(kv.Range{}), db.Close()); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`level=ERROR msg="flush failed" error="disk full"`, "level=INFO msg=flushed bytes=", "level=INFO msg=compacted to_level=6"} {
		if !strings.Contains(logged.String(), want) {
			t.Errorf("no %s in\n%s", want, &logged)
		}
	}
}
