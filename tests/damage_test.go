package tests

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// tableBan refuses new tables once it is set, which holds a store still.
type tableBan struct {
	vfs.FS
	set atomic.Bool
}

var errBanned = errors.New("no new tables")

func (b *tableBan) Create(name string) (vfs.File, error) {
	if b.set.Load() && strings.HasSuffix(name, ".sst") {
		return nil, errBanned
	}
	return b.FS.Create(name)
}

// specimen is a store with overwrites and deletes in every kind of file.
type specimen struct {
	image
	// states[i] is the contents after i records of the newest log, which end at ends[i].
	states []map[string]string
	ends   []int
}

const specimenKeys = 120

// newSpecimen gives a crashed store two logs, as if it died during a flush.
func newSpecimen(t *testing.T, policy filterblock.Policy, crashed bool) *specimen {
	ban, random := &tableBan{FS: vfs.NewMem()}, seeded(1)
	m := openMirror(t, &kv.Options{FS: ban, MemtableSize: 16 << 10, Filter: policy, Prefix: filterblock.FixedPrefix(9)})
	m.fill(random, specimenKeys, 30)
	must(t, m.Compact(kv.Range{}))
	return finishSpecimen(m, ban, crashed, func(i int) {
		if key := numbered(random.IntN(specimenKeys)); i%3 == 1 {
			m.delete(key)
		} else {
			m.put(key, strings.Repeat(noise(random, 4), 8))
		}
	})
}

// newMixedSpecimen has ingested tables, and expiries, large values and range tombstones
// in both tables and logs.
func newMixedSpecimen(t *testing.T, style kv.Compaction, compression kv.Compression, crashed bool) *specimen {
	ban, random := &tableBan{FS: vfs.NewMem()}, seeded(1)
	m := openMirror(t, &kv.Options{FS: ban, MemtableSize: 16 << 10, Prefix: filterblock.FixedPrefix(9), Compaction: style, Compression: compression})
	m.fill(random, specimenKeys, 30)
	m.NewSnapshot() // so that no range tombstone is dropped
	put := func(w opTaker, value string, life time.Duration) error {
		key := numbered(random.IntN(specimenKeys))
		if m.want[key] = value; life < 0 {
			delete(m.want, key)
		}
		return w.PutUntil([]byte(key), []byte(value), time.Now().Add(life))
	}
	deleteRange := func(w opTaker) error {
		start := random.IntN(specimenKeys)
		r := kv.Range{Start: []byte(numbered(start)), End: []byte(numbered(start + 5))}
		maps.DeleteFunc(m.want, func(key, _ string) bool { return inRange(r, key) })
		return w.DeleteRange(r)
	}
	must(t, m.Ingest(func(in *kv.Ingester) error {
		return errors.Join(deleteRange(in), put(in, "ingested", 24*time.Hour), put(in, "expired", -time.Hour))
	}))
	s := finishSpecimen(m, ban, crashed, func(i int) {
		switch {
		case i == 4:
			must(t, put(m, strings.Repeat(noise(random, 50), 100), 24*time.Hour))
		case i%3 == 0:
			must(t, put(m, "expired", -time.Hour))
		case i%3 == 1:
			must(t, m.Transact(func(tx *kv.Tx) error { return errors.Join(deleteRange(tx), put(tx, "live", 24*time.Hour)) }))
		default:
			must(t, deleteRange(m))
		}
	})
	s.checkTablesUse(t, sstable.FeatureExpiry, sstable.FeatureRanges, "large-values")
	return s
}

// checkTablesUse checks that each feature is named in some table.
func (files image) checkTablesUse(t failer, features ...string) {
	for _, feature := range features {
		if !slices.ContainsFunc(files.ending(".sst"), func(name string) bool { return strings.Contains(files[name], `"`+feature+`"`) }) {
			t.Fatalf("no table uses %s", feature)
		}
	}
}

// finishSpecimen makes nine writes for each of two tables and each log.
func finishSpecimen(m *mirror, ban *tableBan, crashed bool, write func(i int)) *specimen {
	t, s := m.t, &specimen{}
	change := func() {
		s.states = []map[string]string{maps.Clone(m.want)}
		for i := range 9 {
			write(i)
			s.states = append(s.states, maps.Clone(m.want))
		}
	}
	for range 2 {
		change()
		must(t, m.Flush())
	}
	ban.set.Store(true)
	_ = m.Settle() // only to wait for any compaction that began before the ban
	if change(); crashed {
		wantError(t, m.Flush(), errBanned)
		change()
	} else {
		must(t, m.Close())
	}
	s.image = readImage(t, ban, storeDir)
	s.ends = recordEnds(t, s.image, s.newestLog())
	return s
}

func (s *specimen) newestLog() string { return slices.Max(s.ending(".wal")) }

// recordEnds returns where a log's header ends, and then each record.
func recordEnds(t *testing.T, files image, name string) (ends []int) {
	end, err := wal.Read(files.mount(t), filepath.Join(storeDir, name), func(offset int64, _ []byte) error {
		ends = append(ends, int(offset))
		return nil
	})
	must(t, err)
	return append(ends, int(end.Offset))
}

// upTo returns the contents if the newest log ends at offset.
func (s *specimen) upTo(offset int) map[string]string {
	after, _ := slices.BinarySearch(s.ends, offset+1)
	return s.states[max(0, after-1)]
}

// scene names the case that a failure belongs to.
type scene struct {
	*testing.T
	name string
}

func (s scene) Fatalf(format string, args ...any) {
	s.Helper()
	s.T.Fatalf("%s: %s", s.name, fmt.Sprintf(format, args...))
}

func TestDamageGivesTheRightAnswerOrErrCorrupt(t *testing.T) {
	for _, policy := range []filterblock.Policy{filterblock.Bloom(10), filterblock.Ribbon(10)} {
		for _, crashed := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,crashed=%v", policy.Kind(), crashed), func(t *testing.T) {
				t.Parallel()
				newSpecimen(t, policy, crashed).damageEachFile(t, crashed)
			})
		}
	}
}

func TestDamageNeverRevivesExpiredOrRangeDeletedKeys(t *testing.T) {
	for style, compression := range map[kv.Compaction]kv.Compression{kv.Leveled: kv.Snappy, kv.Tiered: kv.Zstd} {
		for _, crashed := range []bool{style == kv.Leveled, style != kv.Leveled}[:scaled(1, 2)] {
			t.Run(fmt.Sprintf("%v,crashed=%v", style, crashed), func(t *testing.T) {
				t.Parallel()
				newMixedSpecimen(t, style, compression, crashed).damageEachFile(t, crashed)
			})
		}
	}
}

func (s *specimen) damageEachFile(t *testing.T, crashed bool) {
	for _, name := range s.ending("") {
		s.damage(t, name, crashed && name == s.newestLog())
	}
}

// damage removes a file, and flips and cuts it all along. A log that was being
// written may lose its last record to a flip, and whatever a cut takes.
func (s *specimen) damage(t *testing.T, name string, beingWritten bool) {
	data, whole, random := s.image[name], s.states[len(s.states)-1], seeded(2)
	checkDamaged(scene{t, "removed " + name}, s.without(name), name, whole)
	for at := 0; at < len(data); at += 1 + random.IntN(scaled(len(data)/40+1, 1)) {
		afterFlip, afterCut := whole, whole
		if beingWritten {
			afterFlip, afterCut = s.upTo(max(at, s.ends[len(s.ends)-2])), s.upTo(at)
		}
		flip := flipped(data, at, 1<<random.IntN(8))
		checkDamaged(scene{t, fmt.Sprintf("flipped %s at %d", name, at)}, s.with(name, flip), name, afterFlip)
		checkDamaged(scene{t, fmt.Sprintf("cut %s at %d", name, at)}, s.with(name, data[:at]), name, afterCut)
	}
}

func checkDamaged(t scene, files image, name string, want map[string]string) {
	fsys := files.mount(t)
	for _, readOnly := range []bool{true, false} {
		db, err := kv.Open(storeDir, &kv.Options{FS: fsys, ReadOnly: readOnly})
		if isDamageIn(t, err, name) {
			files.checkUnchanged(t, fsys, storeDir)
			continue
		}
		if !readOnly {
			// A compaction must not turn damage into a sound table that is wrong.
			isDamageIn(t, db.Compact(kv.Range{}), name)
		} else if found := isDamageIn(t, db.Verify(), name); found != strings.HasSuffix(name, ".sst") {
			t.Fatalf("Verify found damage: %v", found)
		}
		checkNeverWrong(t, db, name, want)
		must(t, db.Close())
	}
}

// isDamageIn reports whether there is an error, which must be ErrCorrupt for that file.
func isDamageIn(t failer, err error, name string) bool {
	t.Helper()
	var corrupt *kv.CorruptError
	if err != nil && (!errors.Is(err, kv.ErrCorrupt) || !errors.As(err, &corrupt) ||
		corrupt.File == "" || corrupt.Offset < 0 || !strings.Contains(corrupt.Error(), name)) {
		t.Fatalf("want ErrCorrupt in %s, got %v", name, err)
	}
	return err != nil
}

func checkNeverWrong(t failer, db *kv.DB, name string, want map[string]string) {
	keys := make([][]byte, specimenKeys)
	for i := range keys {
		keys[i] = []byte(numbered(i))
	}
	checkValue := func(key, got []byte) {
		if value, present := want[string(key)]; present != (got != nil) || string(got) != value {
			t.Fatalf("%s = %q, want %q", key, got, value)
		}
	}
	for _, key := range keys {
		if got, err := db.Get(key); errors.Is(err, kv.ErrNotFound) || !isDamageIn(t, err, name) {
			checkValue(key, got)
		}
	}
	if values, err := db.GetMany(keys); !isDamageIn(t, err, name) {
		for i, key := range keys {
			checkValue(key, values[i])
		}
	}
	for _, prefix := range []string{"", numbered(50)[:9]} {
		for _, backward := range []bool{false, true} {
			left := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
			it := db.NewIterator(kv.Prefix([]byte(prefix)))
			scan := it.All()
			if backward {
				slices.Reverse(left)
				scan = it.Backward()
			}
			for key, value := range scan {
				if checkValue(key, value); len(left) == 0 || left[0] != string(key) {
					t.Fatalf("a scan gave %s out of turn", key)
				}
				left = left[1:]
			}
			if !isDamageIn(t, it.Close(), name) && len(left) > 0 {
				t.Fatalf("a scan ended before %s", left[0])
			}
		}
	}
}

func TestDamageIsNotTakenForTheEndOfTheLog(t *testing.T) {
	m := openMirror(t, &kv.Options{FS: vfs.NewMem()})
	m.fill(seeded(1), 100, 10)
	files := readImage(t, m.opts.FS, storeDir)
	log := files.ending(".wal")[0]
	ends := recordEnds(t, files, log)
	for at := ends[9]; at < ends[10]; at++ {
		var corrupt *kv.CorruptError
		err := failToOpen(t, files.with(log, flipped(files[log], at, 0x10)))
		if !errors.As(err, &corrupt) || filepath.Base(corrupt.File) != log || corrupt.Offset != int64(ends[9]) {
			t.Fatalf("a flip at %d, in the record at %d, gave: %v", at, ends[9], err)
		}
	}
}

func TestDamageIsNotTakenForTheEndOfTheManifest(t *testing.T) {
	m := openMirror(t, tiny())
	for i := range 5 {
		m.put(numbered(i), "value")
		must(t, m.Flush())
	}
	must(t, m.Close())
	files := readImage(t, m.opts.FS, storeDir)
	ends := recordEnds(t, files, "MANIFEST")
	// The last record is the empty one that marks a clean close.
	for at := 0; at < ends[len(ends)-2]; at += scaled(7, 1) {
		isDamageIn(t, failToOpen(t, files.with("MANIFEST", flipped(files["MANIFEST"], at, 0x10))), "MANIFEST")
	}
}

func TestTableThatVanishesFromAnOpenStoreIsErrCorrupt(t *testing.T) {
	s := newSpecimen(t, filterblock.Bloom(10), false)
	for _, name := range s.ending(".sst") {
		fsys := s.mount(t)
		// With so few descriptors, tables are opened again as they are needed.
		db := open(t, storeDir, &kv.Options{FS: fsys, MaxOpenFiles: 1, ReadOnly: true})
		must(t, fsys.Remove(filepath.Join(storeDir, name)))
		checkNeverWrong(t, db, name, s.states[len(s.states)-1])
	}
}

func TestCutInTheSyncedLogOfAKilledStore(t *testing.T) {
	withoutIdleWork(t, func(t *testing.T) {
		for _, valueBytes := range []int{10, 100 << 10} {
			for _, noSync := range []bool{false, true} {
				m := openMirror(t, &kv.Options{FS: vfs.NewMem(), NoSync: noSync})
				m.put("from an earlier session", "")
				m.reopen()
				m.fill(seeded(1), 100, valueBytes)
				must(t, m.Sync())
				files := m.files()
				log := files.ending(".wal")[0]
				ends := recordEnds(t, files, log)
				for _, length := range []int{ends[0], ends[1], ends[2], len(files[log]) / 3, ends[100], ends[101] - 1} {
					isDamageIn(t, failToOpen(t, files.with(log, files[log][:length])), log)
				}
				checkContents(t, open(t, storeDir, &kv.Options{FS: files.mount(t)}), m.want)
			}
		}
	})
}

func TestUnreadableFilterIsReadOnceAndReported(t *testing.T) {
	for _, corrupt := range []bool{true, false} {
		m := compacted(t, 2000, kv.Options{})
		must(t, m.Close())
		files := m.files()
		table := files.ending(".sst")[0]
		var offsets []int
		forgeBlocks(files, table, func(offset int, _ []byte) { offsets = append(offsets, offset) })
		filterAt := offsets[len(offsets)-3] // then come the index and the properties
		meter := &readMeter{FS: failingAt{files.mount(t), table, int64(filterAt)}}
		if corrupt {
			meter.FS = files.with(table, flipped(files[table], filterAt+100, 1)).mount(t)
		}

		var log strings.Builder
		db := open(t, storeDir, &kv.Options{FS: meter, NoSync: true, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		for i := range 200 {
			must(t, db.Delete([]byte(numbered(i))))
			delete(m.want, numbered(i))
		}
		must(t, db.Flush())
		if reads := meter.reads.Load(); reads > 20 {
			t.Errorf("flushing 200 deletes took %d reads", reads)
		}
		if got := db.Stats().BackgroundError; corrupt && !strings.Contains(got, table) {
			t.Errorf("BackgroundError is %q", got)
		}
		if must(t, db.Close()); !strings.Contains(log.String(), table) {
			t.Errorf("the log does not name %s: %s", table, &log)
		}

		// A compaction needs no filter to read a table, and writes a new one.
		db = open(t, storeDir, &kv.Options{FS: meter.FS})
		must(t, db.Compact(kv.Range{}))
		checkContents(t, db, m.want)
	}
}

// failingAt is a disk with a bad sector in one file.
type failingAt struct {
	vfs.FS
	name   string
	offset int64
}

type failingFile struct {
	vfs.File
	offset int64
}

func (f failingAt) Open(name string) (vfs.File, error) {
	file, err := f.FS.Open(name)
	if err != nil || filepath.Base(name) != f.name {
		return file, err
	}
	return failingFile{file, f.offset}, nil
}

func (f failingFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset == f.offset {
		return 0, syscall.EIO
	}
	return f.File.ReadAt(p, offset)
}
