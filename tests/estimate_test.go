package tests

import (
	"math"
	"testing"
	"time"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

func TestEstimateIsWithinAFifth(t *testing.T) {
	const keys = 60_000
	for _, compression := range []kv.Compression{kv.Snappy, kv.Zstd} {
		opts := tiny()
		opts.MemtableSize, opts.Compression = 512<<10, compression
		m, random := openMirror(t, opts), seeded(1)
		check := func(when string) {
			before := m.Stats()
			for range 20 {
				first := random.IntN(keys - 5000)
				end := first + 5000 + random.IntN(keys-5000-first)/(1+random.IntN(20))
				var wantKeys, wantBytes float64
				for i := first; i < end; i++ {
					if value, ok := m.want[numbered(i)]; ok {
						wantKeys, wantBytes = wantKeys+1, wantBytes+float64(len(numbered(i))+len(value))
					}
				}
				gotKeys, gotBytes, err := m.Estimate(numberedRange(first, end))
				if wantKeys >= 2000 && (math.Abs(float64(gotKeys)/wantKeys-1) > 0.2 || math.Abs(float64(gotBytes)/wantBytes-1) > 0.2) || err != nil {
					t.Errorf("%s, %s: %d keys and %d bytes from %d to %d, want %v and %v (%v)", compression, when, gotKeys, gotBytes, first, end, wantKeys, wantBytes, err)
				}
			}
			if s := m.Stats(); s.BlockReads+s.CacheHits != before.BlockReads+before.CacheHits {
				t.Errorf("%s: it read data blocks", when)
			}
		}
		// Sizes and compressibility vary along the keys.
		for n, i := range random.Perm(keys) {
			m.put(numbered(i), [...]string{"", noise(random, 30), string(make([]byte, 200))}[3*i/keys])
			// With zstd, each of these small runs has less than one block in such a range.
			if n == keys*3/4 && compression != kv.Zstd {
				check("during a load")
			}
		}
		must(t, m.Settle())
		check("at rest")
		m.deleteNumbered(20_000, 30_000)
		for i := 0; i < keys; i += 4 {
			m.delete(numbered(i))
		}
		must(t, m.Flush())
		check("after deletes")
	}
}

func TestEstimateBesideKeysThatAreGone(t *testing.T) {
	withoutIdleWork(t, func(t *testing.T) {
		m := openMirror(t, &kv.Options{FS: vfs.NewMem(), NoSync: true})
		check := func(prefix string, want int64) {
			t.Helper()
			if keys, _, err := m.Estimate(kv.Prefix([]byte(prefix))); keys < want-500 || keys > want+500 || err != nil {
				t.Errorf("%d keys in %q, want %d (%v)", keys, prefix, want, err)
			}
		}
		m.fill(seeded(1), 10_000, 50)
		must(t, m.Compact(kv.Range{}))
		snapshot := m.NewSnapshot()
		soon := time.Now().Add(time.Millisecond)
		for i := range 5000 {
			m.delete(numbered(i))
			m.put("page/"+numbered(i), "some text")
			must(t, m.PutUntil([]byte("seen/"+numbered(i)), nil, soon))
		}
		time.Sleep(time.Until(soon))
		must(t, m.Flush())
		check("key", 5000)
		check("page/", 5000)
		check("seen/", 0)

		must(t, m.DeleteRange(kv.Range{}))
		m.fill(seeded(1), 10_000, 50)
		must(t, m.Flush())
		check("", 10_000)
		must(t, snapshot.Close())
	})
}

func TestEstimateAfterDeletingKeysInADeletedRange(t *testing.T) {
	m := openMirror(t, &kv.Options{FS: vfs.NewMem(), NoSync: true})
	for i := range 100_000 {
		m.put(numbered(i), [...]string{string(make([]byte, 200)), "0123456789"}[min(i/4000, 1)])
	}
	must(t, m.Compact(kv.Range{}))
	m.deleteNumbered(0, 4000)
	must(t, m.Flush())
	for i := range 4000 {
		m.delete(numbered(i))
	}
	must(t, m.Flush())
	if keys, bytes, err := m.Estimate(numberedRange(0, 10_000)); keys < 5700 || keys > 6300 || bytes < 108_000 || bytes > 132_000 || err != nil {
		t.Errorf("%d keys and %d bytes, want 6000 and 120000 (%v)", keys, bytes, err)
	}
	m.check()
}
