package tests

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
)

// statistic returns a number from Stats by its name in JSON, as monitoring sees it.
func statistic(t *testing.T, db *kv.DB, name string) int {
	t.Helper()
	text, err := json.Marshal(db.Stats())
	must(t, err)
	var fields map[string]any
	must(t, json.Unmarshal(text, &fields))
	number, ok := fields[name].(float64)
	if !ok {
		t.Fatalf("Stats has no number called %s", name)
	}
	return int(number)
}

func TestVersionsTooNewForASnapshotAreNoFalsePositives(t *testing.T) {
	m := openMirror(t, &kv.Options{FS: vfs.NewMem()})
	snapshot := m.NewSnapshot()
	m.fill(seeded(1), 1000, 10)
	must(t, m.Flush())
	for key := range m.want {
		_, err := snapshot.Get([]byte(key))
		wantError(t, err, kv.ErrNotFound)
	}
	if s := m.Stats(); s.FalsePositives != 0 || statistic(t, m.DB, "too_new") != 1000 {
		t.Errorf("the outcomes are %+v", s.Outcomes)
	}
}

func TestPrefixFiltersOutcomesAreCounted(t *testing.T) {
	withoutIdleWork(t, func(t *testing.T) {
		const users = 1000
		db := open(t, storeDir, &kv.Options{FS: vfs.NewMem(), Filter: filterblock.Bloom(3), Prefix: filterblock.FixedPrefix(5)})
		for user := 0; user <= 2*users; user += 2 {
			for field := range 1 + user%300 { // some fill several blocks
				must(t, db.Put(fmt.Appendf(nil, "%04d/%03d", user, field), nil))
			}
		}
		must(t, db.Flush())
		for user := range 2 * users {
			// The second range is empty, though the table may well have its prefix.
			for _, start := range []string{"", "999"} {
				it := db.NewIterator(kv.Prefix(fmt.Appendf(nil, "%04d/%s", user, start)))
				if found := it.Last(); found != (user%2 == 0 && start == "") {
					t.Fatalf("user %d from %q: found is %v", user, start, found)
				}
				must(t, it.Close())
			}
		}
		found, ruledOut := statistic(t, db, "prefix_found"), statistic(t, db, "prefix_ruled_out")
		falsePositives := statistic(t, db, "prefix_false_positives")
		// A Bloom filter of 3 bits per prefix lets about a quarter through.
		if found != 2*users || ruledOut+falsePositives != 2*users || falsePositives < 2*users/6 || falsePositives > 2*users/3 {
			t.Errorf("%d found, %d ruled out and %d false positives", found, ruledOut, falsePositives)
		}
	})
}

func TestStatsShowWhatOpenIteratorsPin(t *testing.T) {
	m := openMirror(t, tiny())
	check := func(iterators int) {
		t.Helper()
		must(t, m.Settle())
		files, live := m.files(), 0
		_, store, err := manifest.Load(m.opts.FS, storeDir)
		must(t, err)
		for _, table := range store.Added {
			live += int(table.Size)
		}
		live += len(files["MANIFEST"]) + len(files[manifest.FileName(store.Logs[0].Number, manifest.LogExt)])
		pinned := files.bytes() - live
		gotIterators, gotPinned := statistic(t, m.DB, "iterators"), statistic(t, m.DB, "pinned_bytes")
		if gotIterators != iterators || gotPinned != pinned || pinned < 50_000*iterators {
			t.Fatalf("%d iterators pin %d bytes, want %d and %d", gotIterators, gotPinned, iterators, pinned)
		}
		if got, want := statistic(t, m.DB, "disk_bytes"), files.bytes(); got != want {
			t.Fatalf("Stats says %d bytes on disk, and the files have %d", got, want)
		}
	}
	var iterators []*kv.Iterator
	for round := range 5 {
		m.fill(seeded(round), 500, 100)
		must(t, m.Compact(kv.Range{}))
		m.put("in the log", "")
		check(round)
		iterators = append(iterators, m.NewIterator(kv.Range{}))
	}
	for _, it := range iterators {
		must(t, it.Close())
		must(t, it.Close()) // which must not count twice
	}
	check(0)
}

func TestStatsAndTheLogShowWritesSyncsAndBacklog(t *testing.T) {
	var log strings.Builder
	db := open(t, storeDir, &kv.Options{FS: vfs.NewMem(), MemtableSize: 16 << 10, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	writeScattered(t, db, 0, 3000, 10, 100)
	must(t, errors.Join(db.Compact(kv.Range{}), db.Settle()))
	if s := db.Stats(); s.Writes != 3000 || s.Commits != 300 || s.Syncs != 300 || s.CompactionBacklog != 0 {
		t.Errorf("%d writes, %d commits, %d syncs and a backlog of %d", s.Writes, s.Commits, s.Syncs, s.CompactionBacklog)
	}
	must(t, db.Close())
	for _, pattern := range []string{`writes=3000 commits=300 syncs=300 sync_time=`, `backlog_bytes=[1-9]`} {
		if !regexp.MustCompile(pattern).MatchString(log.String()) {
			t.Errorf("the log has no %q", pattern)
		}
	}
}
