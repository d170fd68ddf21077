package tests

import (
	"context"
	"errors"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/internal/smalldisk"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

func numberedRange(first, end int) kv.Range {
	return kv.Range{Start: []byte(numbered(first)), End: []byte(numbered(end))}
}

func (m *mirror) deleteNumbered(first, end int) {
	must(m.t, m.DeleteRange(numberedRange(first, end)))
	for i := first; i < end; i++ {
		delete(m.want, numbered(i))
	}
}

func TestDeletedRangeIsNeitherScannedNorKept(t *testing.T) {
	forEachStyle(t, func(t *testing.T, m *mirror) {
		m.fill(seeded(1), 5000, 100)
		must(t, m.Compact(kv.Range{}))
		before, snapshot, all := m.Stats(), m.NewSnapshot(), maps.Clone(m.want)
		m.deleteNumbered(10, 4990)
		m.put(numbered(77), "newer")
		if trace, err := m.Explain([]byte(numbered(2000))); trace.Found || trace.BlockReads > 1 || trace.DeletedRange == nil || string(trace.DeletedRange.End) != numbered(4990) {
			t.Errorf("got %+v, %v", trace, err)
		}
		checkContents(t, m.DB, m.want)
		if s := m.Stats(); s.LogBytes-before.LogBytes > 200 || s.BlockReads+s.CacheHits > 4*s.Tables+100 {
			t.Errorf("it wrote %d bytes, and scans of %d tables took %d blocks", s.LogBytes-before.LogBytes, s.Tables, s.BlockReads+s.CacheHits)
		}

		time.Sleep(time.Minute)
		checkContents(t, snapshot, all)
		must(t, snapshot.Close())
		time.Sleep(time.Minute)
		if s := m.Stats(); s.TableBytes > 4<<10 || s.CompactionBytes-before.CompactionBytes > 64<<10 || s.RangeTombstones != 0 {
			t.Errorf("%d bytes and %d tombstones are left, and %d bytes were rewritten", s.TableBytes, s.RangeTombstones, s.CompactionBytes-before.CompactionBytes)
		}
		m.check()
	})
}

func TestManyRangeTombstones(t *testing.T) {
	withoutIdleWork(t, func(t *testing.T) {
		opts := tiny()
		opts.MemtableSize = 1 << 20
		m, random := openMirror(t, opts), seeded(1)
		const keys = 40_000
		m.fill(random, keys, 10)
		must(t, m.Compact(kv.Range{}))
		for _, i := range random.Perm(keys / 20) {
			m.deleteNumbered(20*i, 20*i+1+i%3)
			if i%7 == 0 {
				m.put(numbered(20*i), "again")
			}
		}
		m.check()
		must(t, m.Flush())
		m.reopen()
		if count := m.Stats().RangeTombstones; count != keys/20 {
			t.Errorf("%d range tombstones", count)
		}
		m.check()
		must(t, m.Compact(kv.Range{}))
		if s := m.Stats(); s.RangeTombstones != 0 || s.Entries != int64(len(m.want)) {
			t.Errorf("%d range tombstones and %d entries are left, for %d keys", s.RangeTombstones, s.Entries, len(m.want))
		}
		m.check()
	})
}

func TestDeleteRangeWaitsForAnUpdateInIt(t *testing.T) {
	forEachStyle(t, func(t *testing.T, m *mirror) {
		m.put(numbered(5), "1")
		deleted := make(chan error, 1)
		must(t, m.Update([]byte(numbered(5)), func(old []byte) ([]byte, error) {
			go func() { deleted <- m.DeleteRange(numberedRange(0, 10)) }()
			time.Sleep(time.Second)
			return append(old, '2'), m.DeleteRange(numberedRange(20, 30))
		}))
		must(t, <-deleted)
		clear(m.want)
		m.check()
	})
}

func TestRealFullDiskIsFreedByDeleteRange(t *testing.T) {
	db := open(t, smalldisk.Dir(t), &kv.Options{NoSync: true})
	writeUntilFull(t, db)
	must(t, db.DeleteRange(kv.Range{Start: []byte{0x40}}))
	eventually(t, "puts resume", func() bool { return db.Put([]byte("a"), make([]byte, 1<<20)) == nil })
	wantError(t, db.Ingest(func(in *kv.Ingester) (err error) {
		for i, random := 0, seeded(1); err == nil; i++ {
			err = in.Put([]byte(numbered(i)), []byte(noise(random, 1000)))
		}
		return err
	}), kv.ErrNoSpace)
	must(t, db.Put([]byte("b"), make([]byte, 1<<20)))
	must(t, db.Verify())
}

// Compact can put newer versions under a table that spans them and is older than the tombstone.
func TestKeysPutAfterADeleteRangeSurviveCompact(t *testing.T) {
	m, random := openMirror(t, &kv.Options{FS: vfs.NewMem(), MemtableSize: 256 << 10, NoSync: true, Filter: filterblock.None()}), seeded(1)
	m.fill(random, 20_000, 100)
	must(t, errors.Join(m.Compact(kv.Range{}), m.Settle()))
	for _, suffix := range []string{"1", "2"} {
		for i := range 500 {
			m.put("a"+numbered(i)+suffix, "")
			m.put("z"+numbered(i)+suffix, "")
		}
		must(t, m.Flush())
	}
	m.deleteNumbered(1000, 3000)
	for i := 1000; i < 1200; i++ {
		m.put(numbered(i), "again")
	}
	must(t, errors.Join(m.Compact(numberedRange(1000, 1200)), m.Settle()))
	m.check()
}

// An unfinished compaction leaves a copy of a key's newest version under an older one.
func TestVerifyAfterDeletingAKeyThatIsInTwoRuns(t *testing.T) {
	forEachStyle(t, func(t *testing.T, m *mirror) {
		random := seeded(1)
		m.fill(random, 3000, 100)
		must(t, errors.Join(m.Compact(kv.Range{}), m.Settle()))
		for i := 0; i < 3000; i += 100 {
			m.put(numbered(i), "newer")
		}
		must(t, m.Flush())
		m.put(numbered(100), "newest")
		m.deleteNumbered(2990, 2992) // so that sequence numbers are kept
		wantError(t, m.CompactContext(&doneAfter{t.Context(), 4}, kv.Range{}), context.Canceled)
		m.deleteNumbered(100, 101)
		must(t, m.Flush())
		synctest.Wait()
		m.check()
	})
}
