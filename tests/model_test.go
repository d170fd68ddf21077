package tests

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

// model runs operations on a store and on a map, and compares the two. The clock is
// that of testing/synctest, so it stands still unless everything sleeps.
type model struct {
	opts     kv.Options
	policies []filterblock.Policy
	large    bool // most values are
	db       *kv.DB
	cells    cells
	writes   int
	copies   int

	follower  *modelView // a read-only store beside db
	snapshots []*modelView
	txs       []*modelTx
	walks     []*modelWalk
}

// cells is what has been put and not deleted, expired or not.
type cells map[string]cell

type cell struct {
	value   string
	expires time.Time
}

func (c cell) isLive(now time.Time) bool { return c.expires.IsZero() || now.Before(c.expires) }

func (c cells) apply(op kv.Op) {
	switch op.Kind {
	case kv.OpPut:
		c[string(op.Key)] = cell{string(op.Value), op.Expires.Truncate(time.Millisecond)}
	case kv.OpDelete:
		delete(c, string(op.Key))
	default:
		maps.DeleteFunc(c, func(key string, _ cell) bool { return inRange(op.Range, key) })
	}
}

// at returns what a reader sees at that time.
func (c cells) at(now time.Time) map[string]string {
	live := make(map[string]string, len(c))
	for key, cell := range c {
		if cell.isLive(now) {
			live[key] = cell.value
		}
	}
	return live
}

func inRange(r kv.Range, key string) bool {
	return key >= string(r.Start) && (r.End == nil || key < string(r.End))
}

var (
	modelStart = rapid.SampledFrom([]string{"", "", "k", "https://example.org/a/long/path/", "\xff\xff"})
	// Few symbols and long shared starts make keys collide and tie. Those with
	// digits fall among the keys that fill and ingest write.
	modelKey = rapid.Custom(func(t *rapid.T) []byte {
		start := modelStart.Draw(t, "start")
		if rapid.Bool().Draw(t, "digits") {
			return fmt.Append([]byte(start), rapid.IntRange(0, 99).Draw(t, "number"))
		}
		return append([]byte(start), rapid.SliceOfN(rapid.SampledFrom([]byte{0, '/', 'a', 'b', 0xff}), 0, 4).Draw(t, "rest")...)
	})
	modelRange = rapid.OneOf(
		rapid.Just(kv.Range{}),
		rapid.Map(modelKey, kv.Prefix),
		rapid.Map(modelKey, func(key []byte) kv.Range { return kv.Range{Start: key} }),
		rapid.Custom(func(t *rapid.T) kv.Range {
			return kv.Range{Start: modelKey.Draw(t, "from"), End: modelKey.Draw(t, "to")}
		}),
		modelSlice,
	)
	// modelSlice is a part of what one fill writes.
	modelSlice = rapid.Custom(func(t *rapid.T) kv.Range {
		start, from := modelStart.Draw(t, "start"), rapid.IntRange(0, 8).Draw(t, "from")
		return kv.Range{Start: fmt.Append([]byte(start), from), End: fmt.Append([]byte(start), rapid.IntRange(from+1, 9).Draw(t, "to"))}
	})
	// Wide ranges are rare here, or the store would stay nearly empty.
	modelDeletedRange = rapid.OneOf(modelSlice, modelSlice, rapid.Map(modelKey, kv.Prefix), modelRange)
	modelRule         = rapid.SampledFrom([]filterblock.PrefixRule{
		{}, filterblock.NoPrefix(), filterblock.FixedPrefix(1), filterblock.FixedPrefix(3),
		filterblock.DelimitedPrefix('/', 1), filterblock.DelimitedPrefix(0xff, 2),
	})
	modelDuration = rapid.SampledFrom([]time.Duration{
		time.Second, time.Millisecond, 3 * time.Second, 1500 * time.Microsecond, 12 * time.Second, 999 * time.Millisecond,
	})
)

func TestStoreEqualsSortedMap(t *testing.T) {
	// Seeded, unless the command line asks for another seed.
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		if err := seed.Value.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	for name, policies := range map[string][]filterblock.Policy{
		"filters on":  {filterblock.Bloom(10)},
		"filters off": {filterblock.None()},
		"changing":    {filterblock.Ribbon(10), filterblock.Bloom(1), filterblock.Bloom(10).PrefixOnly(), filterblock.None(), {}},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			rapid.SyncTest(t, (&model{policies: policies, cells: cells{}}).run)
		}))
	}
	t.Run("large values", rapid.MakeCheck(func(t *rapid.T) {
		rapid.SyncTest(t, (&model{policies: []filterblock.Policy{filterblock.Bloom(10)}, large: true, cells: cells{}}).run)
	}))
}

func (m *model) run(t *rapid.T) {
	m.opts = kv.Options{FS: vfs.NewMem(), MemtableSize: rapid.SampledFrom([]int64{16 << 10, 2 << 10}).Draw(t, "memtable")}
	m.open(t)
	defer func() { _ = m.db.Close() }()
	m.follow(t)
	defer func() { _ = m.follower.close() }()
	actions := map[string]func(*rapid.T){
		"write": m.write, "delete range": m.deleteRange, "batch": m.batch, "fill": m.fill, "update": m.update, "ingest": m.ingest,
		"transaction": m.inTx, "contend": m.contend, "commit": m.endTx, "transact": m.transact,
		"snapshot": m.snapshot, "release": m.release, "read": m.read, "iterate": m.iterate, "walk": m.walk,
		"flush":   func(t *rapid.T) { must(t, m.db.Flush()) },
		"settle":  func(t *rapid.T) { must(t, m.db.Settle()) },
		"compact": func(t *rapid.T) { must(t, m.db.Compact(modelRange.Draw(t, "range"))) },
		"sleep":   m.sleep, "reopen": m.reopen, "refresh": m.refresh, "checkpoint": m.checkpoint,
	}
	for range scaled(3, 10) {
		t.Repeat(actions)
	}
	for len(m.txs) > 0 {
		m.endTx(t)
	}
	m.checkAll(t)
	must(t, errors.Join(m.db.Verify(), m.follower.reader.(*kv.DB).Verify()))
}

func (m *model) open(t *rapid.T) {
	m.opts.Filter = rapid.SampledFrom(m.policies).Draw(t, "policy")
	m.opts.Prefix = modelRule.Draw(t, "rule")
	if policy := m.opts.Filter; !policy.FiltersKeys() && policy.Kind() != filterblock.KindNone && len(m.policies) > 1 && !m.opts.Prefix.Active() {
		m.opts.Prefix = filterblock.FixedPrefix(2) // the policy is, or may last have been, prefix-only
	}
	m.opts.CacheSize = rapid.SampledFrom([]int64{1, 8 << 10, 0}).Draw(t, "cache")
	m.opts.MaxOpenFiles = rapid.SampledFrom([]int{1, 0}).Draw(t, "files")
	m.opts.Compaction = rapid.SampledFrom([]kv.Compaction{"", kv.Leveled, kv.Tiered}).Draw(t, "compaction")
	m.opts.Compression = rapid.SampledFrom([]kv.Compression{"", kv.Snappy, kv.Snappy, kv.Zstd, kv.NoCompression}).Draw(t, "compression")
	m.opts.NoSync = rapid.Bool().Draw(t, "nosync")
	var err error
	m.db, err = kv.Open(storeDir, &m.opts)
	must(t, err)
}

// reopen leaves the follower open.
func (m *model) reopen(t *rapid.T) {
	m.checkAll(t)
	must(t, m.db.Close())
	m.forget(m.db)
	m.txs = nil
	m.open(t)
}

func (m *model) sleep(t *rapid.T) {
	time.Sleep(modelDuration.Draw(t, "sleep"))
	synctest.Wait()
	if failure := m.db.Stats().BackgroundError; failure != "" {
		t.Fatalf("%s", failure)
	}
}

func (m *model) follow(t *rapid.T) {
	db, err := kv.Open(storeDir, &kv.Options{FS: m.opts.FS, ReadOnly: true, CacheSize: m.opts.CacheSize})
	must(t, err)
	m.follower = &modelView{reader: db, store: db, cells: maps.Clone(m.cells), close: db.Close}
}

func (m *model) refresh(t *rapid.T) {
	if rapid.IntRange(0, 5).Draw(t, "anew") == 5 {
		must(t, m.follower.close())
		m.forget(m.follower.store)
		m.follow(t)
	} else {
		must(t, m.follower.store.Refresh())
		m.follower.cells = maps.Clone(m.cells)
	}
	m.follower.check(t)
}

func (m *model) checkpoint(t *rapid.T) {
	from := m.pickStore(t)
	m.copies++
	dir, makeCopy := fmt.Sprint("copy", m.copies), from.store.Checkpoint
	if rapid.Bool().Draw(t, "backup") {
		makeCopy = from.store.Backup
	}
	must(t, makeCopy(dir))
	copied, err := kv.Open(dir, &kv.Options{FS: m.opts.FS, ReadOnly: true})
	must(t, err)
	defer func() { must(t, copied.Close()) }()
	(&modelView{reader: copied, cells: from.cells}).check(t)
}

func (m *model) checkAll(t *rapid.T) {
	for _, v := range append([]*modelView{m.present(), m.follower}, m.snapshots...) {
		v.check(t)
	}
}

// modelView is a reader and what it should see.
type modelView struct {
	reader
	store *kv.DB
	cells cells
	began time.Time // zero for a store, whose time goes on
	close func() error
	tx    *modelTx
}

func (m *model) present() *modelView { return &modelView{reader: m.db, store: m.db, cells: m.cells} }

func (v *modelView) now() time.Time { return cmp.Or(v.began, time.Now()) }

// check also looks up some keys one by one, as that takes other paths than GetMany.
func (v *modelView) check(t failer) {
	checkContents(t, v, v.cells.at(v.now()))
	count := 0
	for key := range v.cells {
		if count++; count > 30 {
			break
		}
		v.checkKey(t, []byte(key))
	}
}
