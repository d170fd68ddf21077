package tests

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/siftkv/siftkv/internal/faultfs"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

var styles = []kv.Compaction{kv.Leveled, kv.Tiered}

func TestAscendingKeysBesideAHeadKeyAreRarelyRewritten(t *testing.T) {
	withoutIdleWork(t, func(t *testing.T) {
		for _, head := range []string{"head", "log/head", "zenith"} {
			m, random := openMirror(t, &kv.Options{FS: vfs.NewMem(), MemtableSize: 256 << 10, NoSync: true}), seeded(1)
			for i := range 60_000 {
				if m.put(fmt.Sprintf("log/%08d", i), noise(random, 100)); i%100 == 0 {
					m.put(head, fmt.Sprint(i))
				}
			}
			must(t, errors.Join(m.Flush(), m.Settle()))
			if got := m.Stats().WriteAmplification; got > 1.5 {
				t.Errorf("with the head key %q, the write amplification is %.2f", head, got)
			}
			m.check()
		}
	})
}

func TestCompactOfOneKeyRewritesOnlyItsTables(t *testing.T) {
	m := compacted(t, 8000, kv.Options{MemtableSize: 128 << 10})
	for i := 0; i < 8000; i += 100 { // one table that spans the whole store
		m.put(numbered(i), "new")
	}
	must(t, m.Flush())
	before := m.Stats()
	must(t, m.Compact(kv.Prefix([]byte(numbered(4000)))))
	if rewritten := m.Stats().CompactionBytes - before.CompactionBytes; rewritten == 0 || rewritten > 2*128<<10 {
		t.Errorf("rewrote %d bytes of a store of %d", rewritten, before.TableBytes)
	}
	trace, err := m.Explain([]byte(numbered(4000)))
	if must(t, err); trace.Steps[len(trace.Steps)-1].Level != 6 {
		t.Errorf("the key is not on the last level: %+v", trace.Steps)
	}
	m.check()
}

func TestCompactionNeedsLittleFreeSpace(t *testing.T) {
	for _, style := range styles {
		fsys := faultfs.New()
		db := open(t, storeDir, &kv.Options{FS: fsys, MemtableSize: 64 << 10, NoSync: true, Compaction: style})
		writeScattered(t, db, 0, 4000, 10, 1000)
		must(t, errors.Join(db.Flush(), db.Settle()))
		var peak atomic.Int64
		fsys.SetHook(func(faultfs.Call) error {
			peak.Store(max(peak.Load(), int64(fsys.Used())))
			return nil
		})
		before := int64(fsys.Used())
		must(t, db.Compact(kv.Range{}))
		if s := db.Stats(); peak.Load() > before*5/4 || s.Runs != 1 {
			t.Errorf("%v: a store of %d bytes took %d to become %d runs", style, before, peak.Load(), s.Runs)
		}
		checkScattered(t, db, 4000)
	}
}

// A compaction that is cut short leaves some keys in two runs at once.
func TestInterruptedCompactionsChangeNoAnswer(t *testing.T) {
	for seed := range scaled(6, 100) {
		fsys, random := faultfs.New(), seeded(seed)
		m := openMirror(t, &kv.Options{FS: fsys, MemtableSize: 8 << 10, NoSync: true, Compaction: styles[seed%2]})
		snapshots := map[*kv.Snapshot]map[string]string{}
		for round := range 12 {
			for range 400 {
				if key := numbered(random.IntN(1000)); random.IntN(3) == 0 {
					m.delete(key)
				} else {
					m.put(key, noise(random, 60))
				}
			}
			if must(t, m.Flush()); round%5 == 1 {
				snapshots[m.NewSnapshot()] = maps.Clone(m.want)
			}
			var tablesLeft atomic.Int32
			tablesLeft.Store(int32(random.IntN(6)))
			fsys.SetHook(func(call faultfs.Call) error {
				if call.Kind == faultfs.Create && strings.HasSuffix(call.Name, ".sst") && tablesLeft.Add(-1) < 0 {
					return errBanned
				}
				return nil
			})
			if err := m.Compact(kv.Range{}); err != nil {
				wantError(t, err, errBanned)
			}
			m.check()
			for snapshot, want := range snapshots {
				checkContents(t, snapshot, want)
			}
			fsys.SetHook(nil)
			must(t, m.Flush()) // which clears any error of a flush
			if round%3 == 2 || m.Stats().Runs > 15 {
				must(t, m.Settle())
			}
		}
	}
}

func TestTieredWritesLessWithinItsBounds(t *testing.T) {
	const keys = 60_000
	stats := map[kv.Compaction]kv.Stats{}
	for _, style := range styles {
		db := open(t, storeDir, &kv.Options{FS: vfs.NewMem(), MemtableSize: 64 << 10, NoSync: true, Compaction: style})
		var live int64
		for round := range 4 { // the first loads the keys, and the others overwrite them
			for first := 0; first < keys; first += keys / 20 {
				writeScattered(t, db, first, keys/20, 20, 50)
				must(t, db.Settle())
				if s := db.Stats(); s.Runs > 16 || round > 0 && s.TableBytes > 3*live {
					t.Fatalf("%v: %d runs take %d bytes for %d that are live", style, s.Runs, s.TableBytes, live)
				}
			}
			if round == 0 {
				must(t, db.Flush())
				live = db.Stats().TableBytes
			}
		}
		stats[style] = db.Stats()
		checkScattered(t, db, keys)
	}
	if leveled, tiered := stats[kv.Leveled], stats[kv.Tiered]; tiered.CompactionBytes > leveled.CompactionBytes*3/4 || tiered.Runs < 2 {
		t.Errorf("tiered wrote %d bytes and left %d runs; leveled wrote %d", tiered.CompactionBytes, tiered.Runs, leveled.CompactionBytes)
	}
}

func TestCompactionStyleCanChangeAtAnyOpen(t *testing.T) {
	m := openMirror(t, tiny())
	for round, style := range []kv.Compaction{kv.Tiered, "", kv.Leveled, "", kv.Tiered} {
		want := cmp.Or(style, m.Stats().Compaction)
		m.opts.Compaction = style
		m.reopen()
		for i := range 3 {
			m.fill(seeded(round+i), 100, 50)
			must(t, m.Flush())
		}
		must(t, m.Settle())
		if s := m.Stats(); s.Compaction != want || want == kv.Leveled && s.Levels[0].Tables > 0 || round == 0 && s.Runs != 3 {
			t.Errorf("round %d: %v, with %d runs and %d tables on level 0", round, s.Compaction, s.Runs, s.Levels[0].Tables)
		}
		m.check()
	}
}

// A compaction of newer runs must not move them to a level that Compact has emptied and still counts as its own.
func TestCompactBesideAWriterLosesNothing(t *testing.T) {
	t.Parallel()
	const keys = 30_000
	m, random := openMirror(t, tiny()), seeded(1)
	m.fill(random, keys, 100)
	must(t, m.Compact(kv.Range{}))
	m.fill(random, keys/25, 100)
	must(t, errors.Join(m.Flush(), m.Settle()))
	done := make(chan error, 1)
	go func() { done <- m.Compact(kv.Range{}) }()
	for len(done) == 0 {
		m.put(numbered(random.IntN(keys))+"x", noise(random, 100))
	}
	must(t, <-done)
	m.check()
}

func TestHotKeyOverALargeValueIsNotFlushedAgainAndAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := openMirror(t, &kv.Options{FS: vfs.NewMem(), NoSync: true})
		m.fill(seeded(1), 40, 100<<10)
		must(t, m.Compact(kv.Range{}))
		before := m.Stats().Flushes
		for range 2000 {
			m.put(numbered(7), "small")
			time.Sleep(10 * time.Millisecond)
		}
		if flushes := m.Stats().Flushes - before; flushes > 0 {
			t.Errorf("%d flushes", flushes)
		}
	})
}
