package crash

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/siftkv/siftkv/internal/faultfs"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/manifest"
)

// Open has to make the parents too.
var storeDir = filepath.FromSlash("/srv/data/store")

const memtableBytes = 2 << 10

// client writes a history to a store, and keeps count of what it was promised.
type client struct {
	*history
	fs   *faultfs.FS
	opts kv.Options
	db   *kv.DB // nil while it is closed

	// How many batches must survive a power cut, must survive a kill, and may survive.
	synced, acked, begun atomic.Int32
}

// styleOf gives seeds 1 and 2 different styles, and each style both odd and even seeds.
func styleOf(seed uint64) kv.Compaction { return []kv.Compaction{kv.Leveled, kv.Tiered}[seed/2%2] }

func newClient(seed uint64, noSync bool) *client {
	fsys := faultfs.New()
	opts := kv.Options{FS: fsys, NoSync: noSync, MemtableSize: memtableBytes, Compaction: styleOf(seed)}
	if seed%5 == 4 {
		opts.Compression = kv.Zstd
	}
	return &client{history: &history{seed: seed}, fs: fsys, opts: opts}
}

// newMixedClient uses every kind of write.
func newMixedClient(seed uint64, noSync bool) *client {
	c := newClient(seed, noSync)
	c.mixed = true
	return c
}

// afterPowerCut returns the client that would come next. c carries on.
func (c *client) afterPowerCut(rng *rand.Rand) *client {
	synced := c.synced.Load()
	return c.successor(synced, synced, c.fs.PowerCut(rng))
}

// afterKill returns the client that would come next. c carries on.
func (c *client) afterKill() *client {
	synced, acked := c.synced.Load(), c.acked.Load()
	return c.successor(synced, acked, c.fs.Kill())
}

// successor takes promises that were read before fsys was copied, and reads the
// upper bound after, because c may be writing meanwhile.
func (c *client) successor(synced, acked int32, fsys *faultfs.FS) *client {
	next := &client{history: c.history, fs: fsys, opts: c.opts}
	next.opts.FS = fsys
	next.synced.Store(synced)
	next.acked.Store(acked)
	next.begun.Store(c.begun.Load())
	return next
}

// steps runs each step in turn, up to the first that fails.
func steps(list ...func() error) error {
	for _, step := range list {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// open checks the promises. Whatever Open shows must be durable from then on.
func (c *client) open() (err error) {
	if c.db, err = kv.Open(storeDir, &c.opts); err != nil {
		return err
	}
	n, err := c.check(c.db, int(c.acked.Load()), int(c.begun.Load()))
	if err == nil {
		c.begun.Store(int32(n))
		c.acked.Store(int32(n))
		c.synced.Store(int32(n))
	}
	return err
}

// read checks that the open store shows just what it has acknowledged.
func (c *client) read() error {
	_, err := c.check(c.db, int(c.acked.Load()), int(c.acked.Load()))
	return err
}

func (c *client) writeNext() error {
	n := c.acked.Load() + 1
	c.begun.Store(n)
	if err := c.write(c.db, int(n)); err != nil {
		return err
	}
	if c.acked.Store(n); !c.opts.NoSync || c.first(int(n))[n-1].way == byIngest {
		c.synced.Store(n)
	}
	return nil
}

// writes returns the step that writes count batches.
func (c *client) writes(count int) func() error {
	return func() (err error) {
		for i := 0; i < count && err == nil; i++ {
			err = c.writeNext()
		}
		return err
	}
}

// promise takes the result of a call that makes all earlier writes durable.
func (c *client) promise(err error) error {
	if err == nil {
		c.synced.Store(c.acked.Load())
	}
	return err
}

func (c *client) sync() error    { return c.promise(c.db.Sync()) }
func (c *client) flush() error   { return c.promise(c.db.Flush()) }
func (c *client) compact() error { return c.promise(c.db.Compact(kv.Range{})) }
func (c *client) settle() error  { return c.db.Settle() }
func (c *client) verify() error  { return c.db.Verify() }

func (c *client) close() error {
	db := c.db
	if c.db = nil; db == nil {
		return nil
	}
	return c.promise(db.Close())
}

// run is steps, after which the store is closed and must have kept Windows' rules.
func (c *client) run(list ...func() error) error {
	return errors.Join(steps(list...), c.close(), c.fs.Misuse())
}

// checkFiles checks a closed store. The manifest must list every log and table, and name
// the features that an older version would have to refuse.
func (c *client) checkFiles() error {
	_, store, err := manifest.Load(c.fs, storeDir)
	if err != nil {
		return err
	}
	for _, feature := range c.features(int(c.acked.Load())) {
		if !slices.Contains(store.Requires, feature) {
			return fmt.Errorf("the manifest does not require %q", feature)
		}
	}
	names, err := c.fs.List(storeDir)
	for _, name := range names {
		number, _, numbered := manifest.ParseFileName(name)
		if numbered && !slices.ContainsFunc(store.Added, func(t manifest.Table) bool { return t.Number == number }) &&
			!slices.ContainsFunc(store.Logs, func(log manifest.Log) bool { return log.Number == number }) {
			return fmt.Errorf("%s was left behind", name)
		}
	}
	return err
}

// workload takes a new store through log switches, flushes, compactions in the
// background and on request, a rewrite of the manifest, and a clean reopening.
func (c *client) workload() error {
	return steps(
		c.open, c.writes(3), c.sync, c.writes(9), c.flush, c.writes(1), c.close,
		c.open, c.writes(2), c.sync, c.writes(7), c.settle, c.writes(6), c.compact,
		c.writes(5), c.sync, c.writes(3), c.read, c.close,
	)
}

// freeHiddenValues overwrites large values, so that their tables are rewritten one by one.
func (c *client) freeHiddenValues() error {
	return steps(c.open, c.writes(12), c.flush, c.settle, func() error {
		if stats := c.db.Stats(); stats.Compactions == 0 || stats.Runs <= 6 {
			return fmt.Errorf("%d compactions left %d runs, so no table was rewritten alone", stats.Compactions, stats.Runs)
		}
		return c.read()
	})
}

// carryOn is a short life for a store that has been through a crash.
func (c *client) carryOn() error {
	return c.run(c.open, c.writes(1), c.sync, c.flush, c.writes(1), c.verify)
}
