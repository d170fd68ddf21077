package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

// A small store's manifest gathers 16 KiB of edits between rewrites, and an
// open one has as many zeros ahead of it as it is long.
const manifestSlack = 40 << 10

// spaceLimit is twice the disk use of a fully compacted copy, and that slack.
func (m *mirror) spaceLimit() int {
	opts := *m.opts
	opts.FS = vfs.NewMem()
	fresh, err := kv.Open(storeDir, &opts) // a cleanup would keep it in the heap
	must(m.t, err)
	var b kv.Batch
	for key, value := range m.want {
		b.Put([]byte(key), []byte(value))
	}
	must(m.t, fresh.Write(&b))
	must(m.t, fresh.Compact(kv.Range{}))
	must(m.t, fresh.Close())
	return 2*readImage(m.t, opts.FS, storeDir).bytes() + manifestSlack
}

func (m *mirror) checkSettlesSmall() {
	m.t.Helper()
	must(m.t, m.Settle())
	if used, limit := m.files().bytes(), m.spaceLimit(); used > limit {
		m.t.Fatalf("the store takes %d bytes, and the limit is %d", used, limit)
	}
}

func TestSpaceReturnsWithNoCall(t *testing.T) {
	t.Parallel()
	var stores []*mirror
	for _, flush := range []bool{true, false} {
		opts := tiny()
		opts.MemtableSize = 256 << 10 // all the tombstones fit
		m := openMirror(t, opts)
		m.fill(seeded(1), 2000, 500)
		must(t, m.Compact(kv.Range{}))
		for key := range m.want {
			m.delete(key)
		}
		if flush {
			must(t, m.Flush())
		}
		stores = append(stores, m)
	}
	for _, m := range stores {
		eventually(t, "the space is back", func() bool { return m.files().bytes() < 16<<10 })
		m.check()
	}
}

// Each case frees most of the store's bytes by writing few.
func TestSpaceReturnsAfterSmallWrites(t *testing.T) {
	const keys = 12_000
	type change func(m *mirror, key string)
	remove := (*mirror).delete
	shrink := func(m *mirror, key string) { m.put(key, "small") }
	blank := func(m *mirror, key string) { m.put(key, strings.Repeat("0", len(m.want[key]))) }
	for name, c := range map[string]struct {
		every, valueBytes int
		change            change
		snapshot, reopen  bool
	}{
		"huge values deleted":               {every: 2000, valueBytes: 300 << 10, change: remove},
		"huge values shrunk":                {every: 2000, valueBytes: 300 << 10, change: shrink},
		"huge values deleted, then reopen":  {every: 2000, valueBytes: 300 << 10, change: remove, reopen: true},
		"huge values shrunk under snapshot": {every: 2000, valueBytes: 300 << 10, change: shrink, snapshot: true},
		"values that share blocks deleted":  {every: 30, valueBytes: 1500, change: remove},
		"values made compressible":          {every: 30, valueBytes: 4000, change: blank},
		"the same under snapshot":           {every: 30, valueBytes: 4000, change: blank, snapshot: true},
	} {
		for _, policy := range []filterblock.Policy{filterblock.Bloom(10), filterblock.None()} {
			t.Run(fmt.Sprint(name, ",", policy.Kind()), func(t *testing.T) {
				t.Parallel()
				opts, random := tiny(), seeded(1)
				opts.Filter, opts.MemtableSize = policy, 64<<10
				m := openMirror(t, opts)
				for i := range keys {
					if i%c.every == 7 {
						m.put(numbered(i), noise(random, c.valueBytes))
					} else {
						m.put(numbered(i), "")
					}
				}
				must(t, m.Compact(kv.Range{}))
				// These stay on an upper level, between the changes and what they hide.
				for i := 0; i < keys; i += 30 {
					m.put(numbered(i), noise(random, 20))
				}
				must(t, m.Flush())
				must(t, m.Settle())

				snapshot := m.NewSnapshot()
				if !c.snapshot {
					must(t, snapshot.Close())
				}
				for i := 7; i < keys; i += c.every {
					c.change(m, numbered(i))
				}
				if c.snapshot {
					must(t, m.Compact(kv.Range{}))
					must(t, snapshot.Close())
				}
				if c.reopen {
					m.reopen()
				}
				m.checkSettlesSmall()
				m.check()
			})
		}
	}
}

func TestQueueDoesNotCrawlOverTombstones(t *testing.T) {
	for _, backward := range []bool{false, true} {
		t.Run(fmt.Sprint("backward=", backward), func(t *testing.T) {
			t.Parallel()
			// The memtable could hold every tombstone, so only the skips call for a flush.
			opts, keys := tiny(), scaled(6000, 60_000)
			opts.MemtableSize = 4 << 20
			m := openMirror(t, opts)
			m.fill(seeded(1), keys, 100)
			must(t, m.Compact(kv.Range{}))
			blocks := func() int64 { s := m.Stats(); return s.CacheHits + s.BlockReads }
			for i := range keys {
				it, next := m.NewIterator(kv.Range{}), i
				take := it.First
				if backward {
					take, next = it.Last, keys-1-i
				}
				if !take() || string(it.Key()) != numbered(next) {
					t.Fatalf("took %q, want %s: %v", it.Key(), numbered(next), it.Err())
				}
				must(t, it.Close())
				m.delete(numbered(next))
			}
			// Crawling would average half of the table's blocks, of 17 keys each.
			if each, crawl := blocks()/int64(keys), int64(keys/17/2); each > crawl/3 {
				t.Fatalf("taking a key needed %d blocks, and crawling needs %d", each, crawl)
			}
		})
	}
}

func TestBoundsStopTheSkipping(t *testing.T) {
	m := openMirror(t, tiny())
	m.fill(seeded(1), 5000, 100)
	m.NewSnapshot() // keeps the dead entries there
	for i := 1; i < 4999; i++ {
		m.delete(numbered(i))
	}
	must(t, m.Compact(kv.Range{}))
	it := m.NewIterator(kv.Range{Start: []byte(numbered(2500)), End: []byte(numbered(2510))})
	if it.First() || it.Last() {
		t.Fatalf("found %q", it.Key())
	}
	must(t, it.Close())
	if s := m.Stats(); s.Tombstones != 4998 || s.CacheHits+s.BlockReads > 6 {
		t.Fatalf("10 of %d tombstones took %d blocks", s.Tombstones, s.CacheHits+s.BlockReads)
	}
}
