package tests

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

// readMeter counts the reads of tables that reach the file layer.
type readMeter struct {
	vfs.FS
	reads, hints atomic.Int64
}

type meteredFile struct {
	vfs.File
	meter *readMeter
}

func (m *readMeter) Open(name string) (vfs.File, error) {
	f, err := m.FS.Open(name)
	if err != nil || filepath.Ext(name) != ".sst" {
		return f, err
	}
	return meteredFile{f, m}, nil
}

func (f meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	f.meter.reads.Add(1)
	return f.File.ReadAt(p, offset)
}

func (f meteredFile) Advise(advice vfs.Advice, _, _ int64) {
	if advice == vfs.WillRead {
		f.meter.hints.Add(1)
	}
}

// scatteredKey spreads keys evenly, so that any set of them overlaps any other.
func scatteredKey(i int) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(i)*0x9e3779b97f4a7c15), uint64(i))
}

const firstAbsent = 1 << 30

// writeScattered writes the keys from first on, in batches of that size, with
// values that do not compress.
func writeScattered(t *testing.T, db *kv.DB, first, count, perBatch, valueBytes int) {
	t.Helper()
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, valueBytes)
	var b kv.Batch
	for i := range count {
		_, _ = random.Read(value)
		if b.Put(scatteredKey(first+i), value); b.Len() == perBatch || i == count-1 {
			must(t, db.Write(&b))
			b.Reset()
		}
	}
}

// readsPerKey looks up count keys twice, the first time to load filters and
// indexes, and returns the reads for each key of the second.
func readsPerKey(t *testing.T, db *kv.DB, meter *readMeter, first, count int) float64 {
	t.Helper()
	for range 2 {
		meter.reads.Store(0)
		for i := range count {
			if has, err := db.Has(scatteredKey(first + i)); err != nil || has != (first < firstAbsent) {
				t.Fatalf("Has(key %d) = %v, %v", first+i, has, err)
			}
		}
	}
	return float64(meter.reads.Load()) / float64(count)
}

func checkAsExpected(t *testing.T, db *kv.DB, wasted float64) {
	t.Helper()
	if want := db.Stats().ExpectedFalsePositives; math.Abs(wasted/want-1) > 0.2 {
		t.Errorf("%.2f wasted reads per 1,000 absent keys, but the tables expect %.2f", 1000*wasted, 1000*want)
	}
}

func checkBudget(t *testing.T, db *kv.DB, bitsPerKey float64) {
	t.Helper()
	if got := db.Stats().BitsPerKey; got > 1.05*bitsPerKey || got < 0.9*bitsPerKey {
		t.Errorf("filters take %.2f bits a key of a budget of %v", got, bitsPerKey)
	}
}

func TestReadsOnFourRuns(t *testing.T) {
	for _, c := range []struct {
		policy              filterblock.Policy
		fourRuns, compacted float64 // reads per 1,000 absent keys, at most
	}{{filterblock.Bloom(10), 16, 11}, {filterblock.Ribbon(10), 3.5, 2.2}} {
		t.Run(c.policy.String(), func(t *testing.T) {
			meter := &readMeter{FS: vfs.NewMem()}
			db := open(t, "store", &kv.Options{FS: meter, Filter: c.policy, MemtableSize: 256 << 10, CacheSize: 1})
			keys := 0
			// Shorter values keep each run within its level's share of the bytes.
			for run, count := range []int{200_000, 20_000, 2_000, 200} {
				writeScattered(t, db, keys, count, count, 60-12*run)
				must(t, db.Flush())
				if run == 0 {
					must(t, db.Compact(kv.Range{}))
				}
				must(t, db.Settle())
				if keys += count; db.Stats().Levels[6-run].Entries != int64(count) {
					t.Fatalf("run %d is not alone on its level: %+v", run, db.Stats().Levels)
				}
			}
			checkBudget(t, db, 10)

			wasted, present := readsPerKey(t, db, meter, firstAbsent, 200_000), readsPerKey(t, db, meter, 0, keys)
			t.Logf("four runs: %.2f reads per 1,000 absent keys, %.4f per present key", 1000*wasted, present)
			if 1000*wasted > c.fourRuns || present > 1.02 || present < 1 {
				t.Error("too many reads")
			}
			checkAsExpected(t, db, wasted)

			must(t, db.Compact(kv.Range{}))
			wasted = readsPerKey(t, db, meter, firstAbsent, 200_000)
			if t.Logf("compacted: %.2f reads per 1,000 absent keys", 1000*wasted); 1000*wasted > c.compacted {
				t.Error("too many reads")
			}
			checkAsExpected(t, db, wasted)
		})
	}
}

func TestWastedReadsMatchExpectationOnAnyTree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, policy := range []filterblock.Policy{
		filterblock.Bloom(3), filterblock.Bloom(6.5), filterblock.Bloom(10), filterblock.Ribbon(3), filterblock.Ribbon(7.5), filterblock.None(),
	} {
		meter := &readMeter{FS: vfs.NewMem()}
		opts := &kv.Options{FS: meter, Filter: policy, MemtableSize: 16 << 10 << random.IntN(5), CacheSize: 1}
		db := open(t, "store", opts)
		writeScattered(t, db, 0, 10_000+random.IntN(20_000), 50, 20)
		// Closing leaves the tree in whatever shape it has just then.
		must(t, db.Close())
		opts.ReadOnly = true
		db = open(t, "store", opts)
		checkAsExpected(t, db, readsPerKey(t, db, meter, firstAbsent, 60_000))
	}
}

func TestFilterBudgetHolds(t *testing.T) {
	const keys = 120_000
	sequential := func(i int) []byte { return fmt.Appendf(nil, "%016d", i) }
	overwriting := func(i int) []byte { return scatteredKey(i * i % 20_011) }
	for name, key := range map[string]func(int) []byte{"random": scatteredKey, "sequential": sequential, "overwriting": overwriting} {
		for _, policy := range []filterblock.Policy{filterblock.Bloom(10), filterblock.Ribbon(10)} {
			t.Run(name+" "+policy.String(), func(t *testing.T) {
				db := open(t, "store", &kv.Options{FS: vfs.NewMem(), Filter: policy, MemtableSize: 256 << 10})
				for i := range keys {
					must(t, db.Put(key(i), key(i+1)))
					if i%(keys/8) == keys/8-1 {
						must(t, db.Settle())
						checkBudget(t, db, 10)
					}
				}
			})
		}
	}
}

func TestLookupsDoNotAllocate(t *testing.T) {
	db := open(t, t.TempDir(), &kv.Options{NoSync: true})
	writeScattered(t, db, 0, 5_000, 1000, 100)
	must(t, db.Flush())
	writeScattered(t, db, 5_000, 10, 10, 100)
	snapshot := db.NewSnapshot()
	for name, i := range map[string]int{"absent": firstAbsent, "cached": 7, "in the memtable": 5_001} {
		key, buf := [16]byte(scatteredKey(i)), make([]byte, 0, 100)
		allocs := testing.AllocsPerRun(200, func() {
			onStack := key // it would be allocated if the store let it escape
			has, err := db.Has(onStack[:])
			value, valueErr := db.AppendValue(buf, onStack[:])
			older, _ := snapshot.AppendValue(buf, onStack[:])
			if err != nil || has != (i < firstAbsent) || has != (len(value) == 100) || has == errors.Is(valueErr, kv.ErrNotFound) || len(older) != len(value) {
				t.Fatalf("%s: got %v, %v and %d bytes, %v", name, has, err, len(value), valueErr)
			}
		})
		if allocs != 0 {
			t.Errorf("%s: %v allocations", name, allocs)
		}
	}
}

func TestGetManyFuncDoesNotAllocate(t *testing.T) {
	db := open(t, t.TempDir(), &kv.Options{NoSync: true})
	writeScattered(t, db, 0, 5_000, 1000, 100)
	must(t, db.Flush())
	writeScattered(t, db, 5_000, 10, 10, 100)
	keys := [][]byte{scatteredKey(firstAbsent), scatteredKey(7), scatteredKey(5_001)}
	allocs := testing.AllocsPerRun(200, func() {
		size := 0
		err := db.GetManyFunc(keys, func(_ int, value []byte) bool {
			size += len(value)
			return true
		})
		if err != nil || size != 200 {
			t.Fatalf("got %d bytes, %v", size, err)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestGetManyFuncCountsOnlyTheKeysThatItReaches(t *testing.T) {
	withoutIdleWork(t, func(t *testing.T) {
		db := open(t, "store", &kv.Options{FS: vfs.NewMem()})
		writeScattered(t, db, 0, 5_000, 1000, 100)
		must(t, db.Flush())
		keys := [][]byte{scatteredKey(1)}
		for i := range 100 {
			keys = append(keys, scatteredKey(firstAbsent+i))
		}
		before := db.Stats()
		must(t, db.GetManyFunc(keys, func(int, []byte) bool { return false }))
		if s := db.Stats(); s.Lookups != before.Lookups+1 || s.Found != before.Found+1 || s.RuledOut != before.RuledOut {
			t.Errorf("want one lookup that found its key: %v", s)
		}
	})
}

func TestGetManyAnnouncesEachBlockThatItReads(t *testing.T) {
	withoutIdleWork(t, func(t *testing.T) {
		meter := &readMeter{FS: vfs.NewMem()}
		db := open(t, "store", &kv.Options{FS: meter, CacheSize: 1})
		writeScattered(t, db, 0, 5_000, 1000, 100)
		must(t, db.Flush())
		readsPerKey(t, db, meter, 0, 1)
		keys := make([][]byte, 600)
		for i := range keys {
			keys[i] = scatteredKey(i)
		}
		meter.reads.Store(0)
		before := db.Stats()
		_, err := db.GetMany(keys)
		must(t, err)
		if reads, hints, found := meter.reads.Load(), meter.hints.Load(), db.Stats().Found-before.Found; reads != 600 || hints != 600 || found != 600 {
			t.Errorf("%d reads, %d hints and %d keys counted as found; want 600 of each", reads, hints, found)
		}
	})
}

func TestPrefixFiltersSkipTables(t *testing.T) {
	const users = 4000
	fsys := vfs.NewMem()
	// scanUsers returns the blocks read to list every odd user, or every even one.
	scanUsers := func(db *kv.DB, odd, wantKeys int) int64 {
		before := db.Stats().BlockReads
		for user := odd; user < users; user += 2 {
			it, keys := db.NewIterator(kv.Prefix(fmt.Appendf(nil, "user/%04d/", user))), 0
			for range it.All() {
				keys++
			}
			if must(t, it.Close()); keys != wantKeys {
				t.Fatalf("user %d has %d keys, want %d", user, keys, wantKeys)
			}
		}
		return db.Stats().BlockReads - before
	}
	db := open(t, "store", &kv.Options{FS: fsys, Prefix: filterblock.DelimitedPrefix('/', 2), CacheSize: 1})
	for field := range 3 {
		for user := 0; user < users; user += 2 {
			must(t, db.Put(fmt.Appendf(nil, "user/%04d/%d", user, field), scatteredKey(user)))
		}
		must(t, db.Flush())
	}
	if s := db.Stats(); s.PrefixFilterBytes == 0 || s.BitsPerKey > 10.5 {
		t.Errorf("prefix filters must be counted apart: %+v", s.Shape)
	}
	must(t, db.Close())

	off := open(t, "store", &kv.Options{FS: fsys, Filter: filterblock.None(), ReadOnly: true, CacheSize: 1})
	on := open(t, "store", &kv.Options{FS: fsys, Prefix: filterblock.FixedPrefix(3), ReadOnly: true, CacheSize: 1})
	without, with := scanUsers(off, 1, 0), scanUsers(on, 1, 0)
	if t.Logf("absent prefixes: %d block reads without filters, %d with", without, with); with > without/20 {
		t.Error("prefix filters saved less than 95% of the reads")
	}
	scanUsers(on, 0, 3)
}

func TestExplainAgreesWithStats(t *testing.T) { withoutIdleWork(t, testExplainAgreesWithStats) }

func testExplainAgreesWithStats(t *testing.T) {
	opts := &kv.Options{FS: vfs.NewMem(), CacheSize: 1}
	db := open(t, "store", opts)
	for _, keys := range []string{"amz", "bdy", "pq"} {
		for _, key := range keys {
			must(t, db.Put([]byte{byte(key)}, []byte("value")))
		}
		if keys == "bdy" {
			must(t, db.Delete([]byte("z")))
		}
		must(t, db.Flush())
	}
	for key, want := range map[string]string{
		"m": "[ruled out out of range ruled out found] 1 1",
		"z": "[ruled out out of range deleted] 1 0",
		"n": "[ruled out out of range ruled out ruled out] 0 2",
	} {
		before := db.Stats()
		trace, err := db.Explain([]byte(key))
		must(t, err)
		var outcomes []kv.Outcome
		for _, step := range trace.Steps {
			outcomes = append(outcomes, step.Outcome)
			if (step.Why != "") != (step.Outcome == kv.RuledOut && !step.Memtable) {
				t.Errorf("%s: step %+v", key, step)
			}
		}
		if got := fmt.Sprintf("%v %d %d", outcomes, trace.BlockReads, trace.ReadsSaved); got != want || trace.Found != (key == "m") {
			t.Errorf("%s: got %s, want %s", key, got, want)
		}
		if after := db.Stats(); after.BlockReads-before.BlockReads != trace.BlockReads || after.RuledOut-before.RuledOut != trace.ReadsSaved {
			t.Errorf("%s: the counters went from %+v to %+v", key, before.Outcomes, after.Outcomes)
		}
	}
}

func TestStoreRemembersItsSettings(t *testing.T) {
	fsys := vfs.NewMem()
	want := kv.Options{FS: fsys, Filter: filterblock.Ribbon(7.5), Prefix: filterblock.FixedPrefix(4), MemtableSize: 1 << 20}
	for _, opts := range []kv.Options{want, {FS: fsys, Filter: filterblock.None(), ReadOnly: true}} {
		must(t, open(t, "store", &opts).Close())
	}
	if s := open(t, "store", &kv.Options{FS: fsys}).Stats(); s.Filter != want.Filter || s.Prefix != want.Prefix || s.MemtableSize != want.MemtableSize {
		t.Errorf("got %v, %v and %d", s.Filter, s.Prefix, s.MemtableSize)
	}
	for _, bad := range []kv.Options{
		{Filter: filterblock.Bloom(0)}, {Filter: filterblock.Ribbon(math.NaN())}, {Prefix: filterblock.FixedPrefix(-1)},
		{Compaction: "universal"}, {Compression: "gzip"},
		{MemtableSize: 16}, {MemtableSize: 1 << 40}, {CacheSize: -1}, {MaxOpenFiles: -1},
	} {
		bad.FS = fsys
		if _, err := kv.Open("other", &bad); err == nil {
			t.Errorf("Open took %+v", bad)
		}
	}
	if names, _ := fsys.List("."); len(names) != 1 {
		t.Errorf("bad options left %q", names)
	}
}

func TestPutDoesNotAllocate(t *testing.T) {
	db := open(t, t.TempDir(), &kv.Options{NoSync: true})
	key, value := scatteredKey(1), make([]byte, 100)
	// The memtable grows now and then, and under the race detector pools drop some of what they get.
	if allocs := testing.AllocsPerRun(1000, func() { must(t, db.Put(key, value)) }); allocs > 1 {
		t.Errorf("%v allocations", allocs)
	}
}
