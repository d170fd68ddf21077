package tests

import (
	"errors"
	"maps"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/internal/faultfs"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

const (
	largeBytes    = 4 << 10
	largePerTable = 60
)

func openLarge(t *testing.T, fsys vfs.FS, style kv.Compaction) *mirror {
	return openMirror(t, &kv.Options{FS: fsys, MemtableSize: 256 << 10, NoSync: true, Compaction: style})
}

// putLarge puts new large values under the numbered keys, and lets the store come to rest.
func (m *mirror) putLarge(seed int, keys []int) kv.Stats {
	random := seeded(seed)
	for _, i := range keys {
		m.put(numbered(i), noise(random, largeBytes))
	}
	must(m.t, errors.Join(m.Flush(), m.Settle()))
	return m.Stats()
}

func TestLargeValuesAreWrittenOnce(t *testing.T) {
	const keys = 12 * largePerTable
	for _, style := range []kv.Compaction{kv.Leveled, kv.Tiered} {
		m := openLarge(t, vfs.NewMem(), style)
		if stats := m.putLarge(1, seeded(1).Perm(keys)); stats.CompactionBytes > 0 {
			t.Errorf("%v: a load rewrote %d bytes", style, stats.CompactionBytes)
		}
		stats := m.putLarge(2, seeded(2).Perm(keys))
		if stats.WriteAmplification > 1.15 || stats.TableBytes > keys*largeBytes*115/100 {
			t.Errorf("%v: an overwrite had a write amplification of %.2f, and left %d bytes", style, stats.WriteAmplification, stats.TableBytes)
		}
		m.check()
	}
}

func TestLargeValuesKeepRunsAndSpaceBounded(t *testing.T) {
	const keys = 70 * largePerTable
	m, random := openLarge(t, vfs.NewMem(), ""), seeded(1)
	m.putLarge(0, random.Perm(keys))
	for round, count := range []int{0, keys / 20, keys / 20, keys / 3, keys, 1} {
		stats := m.putLarge(round+1, random.Perm(keys)[:count])
		if stats.Runs > 40 || stats.TableBytes > keys*largeBytes*115/100 {
			t.Errorf("round %d left %d runs and %d bytes", round, stats.Runs, stats.TableBytes)
		}
	}
	m.check()
}

func TestSnapshotKeepsOverwrittenLargeValues(t *testing.T) {
	const keys = 5 * largePerTable
	m := openLarge(t, vfs.NewMem(), "")
	m.putLarge(1, seeded(1).Perm(keys))
	m.putLarge(2, seeded(2).Perm(keys)[:keys/20])
	snapshot, before := m.NewSnapshot(), maps.Clone(m.want)
	m.putLarge(3, seeded(3).Perm(keys))
	checkContents(t, snapshot, before)
	must(t, errors.Join(snapshot.Close(), m.Settle()))
	if size := m.Stats().TableBytes; size > keys*largeBytes*115/100 {
		t.Errorf("once the snapshot was closed, the tables still took %d bytes", size)
	}
	m.check()
}

func TestVersionsKeptForSnapshotsAreFreedInEveryRun(t *testing.T) {
	const keys, hotKeys = 2 * largePerTable, 5
	m := openLarge(t, vfs.NewMem(), "")
	m.putLarge(0, seeded(1).Perm(keys))
	var snapshots []*kv.Snapshot
	for table := range 8 {
		for version := range 10 {
			for i := range hotKeys {
				m.put(numbered(table*hotKeys+i), noise(seeded(version), largeBytes))
			}
			snapshots = append(snapshots, m.NewSnapshot())
		}
		must(t, m.Flush())
	}
	for _, snapshot := range snapshots {
		must(t, snapshot.Close())
	}
	must(t, m.Settle())
	if size := m.Stats().TableBytes; size > keys*largeBytes*5/4 {
		t.Errorf("%d bytes of values take %d", keys*largeBytes, size)
	}
	m.check()
}

// The large run in the middle keeps the small ones from being similar neighbours.
func TestSmallRunsAmongLargeValuesAreMergedBeforeWritersSlowDown(t *testing.T) {
	for _, style := range []kv.Compaction{kv.Leveled, kv.Tiered} {
		m := openLarge(t, vfs.NewMem(), style)
		m.putLarge(0, seeded(1).Perm(5*largePerTable))
		must(t, m.Compact(kv.Range{}))
		for round := range 50 {
			m.put("small"+numbered(round), "value")
			var large []int
			for i := 0; round == 17 && i < 20; i++ {
				large = append(large, 1000+i)
			}
			if runs := m.putLarge(round, large).Runs; runs > 24 {
				t.Fatalf("%v: round %d left %d runs", style, round, runs)
			}
		}
		m.check()
	}
}

func TestLookupsGetRunsOfLargeValuesMerged(t *testing.T) {
	const keys = 8 * largePerTable
	m := openLarge(t, vfs.NewMem(), "")
	loaded := m.putLarge(1, seeded(1).Perm(keys))
	lookUp := func(count int) int64 {
		for i := range count {
			_, err := m.Get([]byte(numbered(i%keys) + "-absent"))
			wantError(t, err, kv.ErrNotFound)
		}
		must(t, m.Settle())
		return m.Stats().Runs
	}
	if few, many := lookUp(100), lookUp(2000); loaded.Runs < 8 || few != loaded.Runs || many != 1 {
		t.Errorf("there were %d runs, %d after a few lookups and %d after many", loaded.Runs, few, many)
	}
	m.check()
}

func TestScansGetRunsOfLargeValuesMerged(t *testing.T) {
	m := openLarge(t, vfs.NewMem(), "")
	loaded := m.putLarge(1, seeded(1).Perm(8*largePerTable))
	for range 100 {
		it := m.NewIterator(kv.Range{})
		it.Next()
		must(t, it.Close())
	}
	must(t, m.Settle())
	if runs := m.Stats().Runs; loaded.Runs < 8 || runs != 1 {
		t.Errorf("there were %d runs, and %d after many scans", loaded.Runs, runs)
	}
}

// The newer runs have no filters here, so only a read can tell what they hide.
func TestUnreadableNewerTableHidesNothing(t *testing.T) {
	const keys = 4 * largePerTable
	fsys := faultfs.New()
	m := openLarge(t, fsys, "")
	m.putLarge(1, seeded(1).Perm(keys))
	m.opts.Filter, m.opts.CacheSize = filterblock.None(), 1
	m.reopen()
	names, err := fsys.List(storeDir)
	must(t, err)
	older := strings.Join(names, " ")

	snapshot := m.NewSnapshot()
	for i := range keys / 2 {
		m.put(numbered(2*i+1)+"-small", "a value in a data block")
	}
	var even []int
	for i := range keys / 2 {
		even = append(even, 2*i)
	}
	m.putLarge(2, even)
	var reads atomic.Int64
	fsys.SetHook(func(call faultfs.Call) error {
		if call.Kind == faultfs.Read && !strings.Contains(older, filepath.Base(call.Name)) && reads.Add(1)%50 == 0 {
			return syscall.EIO
		}
		return nil
	})
	must(t, snapshot.Close())
	_ = m.Settle() // it may meet the error
	fsys.SetHook(nil)
	must(t, m.Settle())
	if reads.Load() < 50 {
		t.Fatalf("no read failed, as there were only %d", reads.Load())
	}
	m.check()
}
