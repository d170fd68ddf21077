package tests

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/vfs"
)

var newFixture = flag.String("new-fixture", "", "write today's format to testdata/stores/NAME-closed and NAME-killed")

var newFeatureFixture = flag.String("new-feature-fixture", "", "write a store with every feature to testdata/features/NAME")

var newExpiryFixture = flag.String("new-expiry-fixture", "", "write a store with expiries, range deletes and an ingest to testdata/expiry/NAME")

// fixtureRounds are the sessions that wrote each fixture. All but the last are flushed.
var fixtureRounds = []struct {
	opts  kv.Options
	every int // the round touches each key whose number is a multiple of this
}{
	{kv.Options{Filter: filterblock.Ribbon(10), Prefix: filterblock.DelimitedPrefix('/', 2)}, 1},
	{kv.Options{Filter: filterblock.Bloom(10), Prefix: filterblock.FixedPrefix(8)}, 3},
	{kv.Options{Filter: filterblock.None()}, 7},
	{kv.Options{Filter: filterblock.Bloom(12)}, 11},
}

// fixtureWrites applies a round to want, and returns it as a batch. The stores
// under testdata hold exactly this, so it must never change.
func fixtureWrites(round int, want map[string]string) *kv.Batch {
	var b kv.Batch
	put := func(key, value string) {
		want[key] = value
		b.Put([]byte(key), []byte(value))
	}
	for i := 0; i < 900; i += fixtureRounds[round].every {
		if key := fmt.Sprintf("user/%03d/%d", i/3, i%3); round > 0 && i%5 == round {
			delete(want, key)
			b.Delete([]byte(key))
		} else {
			put(key, fmt.Sprintf("value %d of round %d", i, round))
		}
	}
	put("", fmt.Sprint("the empty key, round ", round))
	put(fmt.Sprint("\x00\xff empty value ", round), "")
	put(fmt.Sprint("long value ", round), strings.Repeat("0123456789", 500))
	return &b
}

func writeFixture(t *testing.T, name string) {
	dir := t.TempDir()
	for round, r := range fixtureRounds {
		db := open(t, dir, &r.opts)
		must(t, db.Write(fixtureWrites(round, map[string]string{})))
		db.NewSnapshot() // so that the table keeps two versions of these keys
		must(t, db.Write(fixtureWrites(round, map[string]string{})))
		switch round {
		case 0:
			must(t, db.Compact(kv.Range{}))
		case len(fixtureRounds) - 1:
			must(t, os.CopyFS(name+"-killed", os.DirFS(dir)))
		default:
			must(t, db.Flush())
		}
		must(t, db.Close())
	}
	must(t, os.CopyFS(name+"-closed", os.DirFS(dir)))
}

// forEachFixture runs a test on a copy of each store under root.
func forEachFixture(t *testing.T, root string, test func(t *testing.T, dir string)) {
	stores, err := os.ReadDir(root)
	if must(t, err); len(stores) == 0 {
		t.Fatal("no fixtures")
	}
	for _, store := range stores {
		t.Run(store.Name(), func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(filepath.Join(root, store.Name()))))
			test(t, dir)
		})
	}
}

// Every version must open, whole, the stores that earlier ones wrote. Add a
// fixture when a format changes, and never rewrite or remove one.
func TestStoresOfEveryFormatOpenWhole(t *testing.T) {
	root := filepath.Join("testdata", "stores")
	if *newFixture != "" {
		writeFixture(t, filepath.Join(root, *newFixture))
	}
	want := map[string]string{}
	for round := range fixtureRounds {
		fixtureWrites(round, want)
	}
	forEachFixture(t, root, func(t *testing.T, dir string) {
		db := open(t, dir, &kv.Options{ReadOnly: true})
		if s := db.Stats(); s.Tables != 3 || s.MemtableBytes == 0 || s.Filter != filterblock.Bloom(12) {
			t.Errorf("%d tables, %d unflushed bytes, filter %v", s.Tables, s.MemtableBytes, s.Filter)
		}
		checkContents(t, db, want)
		must(t, db.Verify())
		must(t, db.Close())

		db = open(t, dir, nil)
		checkContents(t, db, want)
		must(t, db.Compact(kv.Range{}))
		checkContents(t, db, want)
		must(t, db.Verify())
	})
}

// featureWrites is what the stores in testdata/features hold, so it must never change.
func featureWrites(round int, want map[string]string) *kv.Batch {
	b := fixtureWrites(round%len(fixtureRounds), want)
	key := fmt.Sprint("large/", round%3)
	want[key] = strings.Repeat(fmt.Sprint("round ", round, " "), 200_000>>(round%3*4))
	b.Put([]byte(key), []byte(want[key]))
	return b
}

// These fixtures use large values, zstd, tiered compaction and prefix-only filters.
func TestStoresWithEveryFeatureOpenWhole(t *testing.T) {
	const rounds = 9
	root, want := filepath.Join("testdata", "features"), map[string]string{}
	if *newFeatureFixture != "" {
		db := open(t, filepath.Join(root, *newFeatureFixture), &kv.Options{
			Filter: filterblock.Bloom(10).PrefixOnly(), Prefix: filterblock.FixedPrefix(8), Compaction: kv.Tiered, Compression: kv.Zstd,
		})
		for round := range rounds {
			must(t, errors.Join(db.Write(featureWrites(round, want)), db.Flush()))
			if round < rounds-1 {
				must(t, db.Settle())
			}
		}
		must(t, db.Close())
	}
	for round := range rounds {
		featureWrites(round, want)
	}
	forEachFixture(t, root, func(t *testing.T, dir string) {
		db := open(t, dir, nil)
		if s := db.Stats(); s.Compaction != kv.Tiered || s.Compression != kv.Zstd || s.Filter.FiltersKeys() {
			t.Errorf("the store has %v, %v and %v", s.Compaction, s.Compression, s.Filter)
		}
		checkContents(t, db, want)
		must(t, errors.Join(db.Verify(), db.Compact(kv.Range{})))
		checkContents(t, db, want)
	})
}

var fixturePast, fixtureFuture = time.UnixMilli(1_000_000_000_123), time.UnixMilli(10_000_000_000_123)

// expiryWrites is what the stores in testdata/expiry hold, so it must never change. Round 0
// and 1 are flushed, round 2 is ingested, and round 3 stays in the log.
func expiryWrites(round int, want cells) *kv.Batch {
	key := func(i int) []byte { return fmt.Appendf(nil, "user/%03d", i) }
	deleted := [][]kv.Range{
		nil,
		{{Start: key(20), End: key(60)}, {Start: key(280)}},
		{{End: key(10)}, {Start: key(50), End: key(90)}},
		{{Start: key(80), End: key(120)}},
	}[round]
	var b kv.Batch
	for _, r := range deleted {
		b.DeleteRange(r)
	}
	for i := 0; i < 300; i += []int{1, 7, 11, 13}[round] {
		expires := []time.Time{{}, fixtureFuture.Add(time.Duration(i) * time.Millisecond), fixturePast}[i%(2+min(round, 1))]
		b.PutUntil(key(i), fmt.Appendf(nil, "value %d of round %d", i, round), expires)
	}
	b.PutUntil(fmt.Append(nil, "user/200/large ", round), []byte(strings.Repeat(fmt.Sprint("round ", round, " "), 1000)), fixtureFuture)
	for op := range b.All() {
		want.apply(op)
	}
	return &b
}

func writeExpiryFixture(t *testing.T, name string) {
	dir := t.TempDir()
	db := open(t, dir, nil)
	must(t, errors.Join(db.Write(expiryWrites(0, cells{})), db.Flush()))
	db.NewSnapshot() // so that the tables keep what the range tombstones hide
	must(t, errors.Join(db.Write(expiryWrites(1, cells{})), db.Flush()))
	must(t, db.Ingest(func(in *kv.Ingester) (err error) {
		for op := range expiryWrites(2, cells{}).All() {
			err = errors.Join(err, sendOp(in, op))
		}
		return err
	}))
	must(t, errors.Join(db.Write(expiryWrites(3, cells{})), db.Close(), os.CopyFS(name, os.DirFS(dir))))
}

func TestStoresWithExpiriesRangeDeletesAndIngestsOpenWhole(t *testing.T) {
	root, want := filepath.Join("testdata", "expiry"), cells{}
	if *newExpiryFixture != "" {
		writeExpiryFixture(t, filepath.Join(root, *newExpiryFixture))
	}
	for round := range 4 {
		expiryWrites(round, want)
	}
	forEachFixture(t, root, func(t *testing.T, dir string) {
		readImage(t, vfs.OS, dir).checkTablesUse(t, sstable.FeatureExpiry, sstable.FeatureRanges, "large-values")
		for _, readOnly := range []bool{true, false} {
			db := open(t, dir, &kv.Options{ReadOnly: readOnly})
			if !readOnly {
				must(t, db.Compact(kv.Range{}))
			}
			view := &modelView{reader: db, store: db, cells: want}
			view.check(t)
			for key := range want {
				view.checkKey(t, []byte(key))
			}
			must(t, errors.Join(db.Verify(), db.Close()))
		}
	})
}
