package crash

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/siftkv/siftkv/internal/faultfs"
	"github.com/siftkv/siftkv/kv"
)

func TestFullDisk(t *testing.T) {
	t.Parallel()
	for seed := range uint64(scale(20, 200)) {
		c, capacity := newMixedClient(seed, seed%2 == 1), 2000+300*int(seed%100)
		c.fs.SetHook(func(call faultfs.Call) error {
			if call.Kind == faultfs.Write && c.fs.Used()+call.Bytes > capacity {
				return syscall.ENOSPC
			}
			return nil
		})
		must(t, c.open())
		if err := c.writes(10_000)(); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("seed %d: writing gave %v", seed, err)
		}
		must(t, c.read())
		if err := c.close(); err != nil && !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("seed %d: Close gave %v", seed, err)
		}
		// While the disk stays full, a reader gets in, and a writer does no harm.
		db, err := kv.Open(storeDir, &kv.Options{FS: c.fs, ReadOnly: true})
		must(t, err)
		_, err = c.check(db, int(c.acked.Load()), int(c.begun.Load()))
		must(t, errors.Join(err, db.Close()))
		if err := recovers(c); err != nil && !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("seed %d: Open gave %v", seed, err)
		}
		c.fs.SetHook(nil)
		must(t, c.carryOn())
	}
}

// The clock is synctest's, so the minutes cost nothing and a hang is a deadlock.
func TestNoRetryStorm(t *testing.T) {
	for _, job := range []string{"flushOldest", "compactTables"} {
		synctest.Test(t, func(t *testing.T) {
			c := newClient(1, true)
			f := &fault{nth: 1, forGood: true, match: func(call faultfs.Call) bool {
				return createsTable(call) && strings.Contains(callSite(), job)
			}}
			var log faultLog
			c.opts.Logger = log.logger()
			c.fs.SetHook(f.hook)
			must(t, c.open())
			defer func() { must(t, c.close()) }()
			for range 100 {
				if err := c.writes(10_000)(); !errors.Is(err, errInjected) {
					t.Fatalf("while %s fails, writing gave %v", job, err)
				}
			}
			time.Sleep(time.Minute)
			if tries := f.count(); tries < 10 || tries > 100 {
				t.Errorf("%s was tried %d times in a minute", job, tries)
			}
			if got := c.db.Stats().BackgroundError; !strings.Contains(got, errInjected.Error()) || log.lines.Load() == 0 {
				t.Errorf("BackgroundError is %q, and %d log lines name the fault", got, log.lines.Load())
			}
			if err := c.settle(); !errors.Is(err, errInjected) {
				t.Errorf("Settle gave %v", err)
			}
			must(t, c.read())

			// Once the fault is gone, the store recovers with no call.
			c.fs.SetHook(nil)
			time.Sleep(time.Minute)
			if got := c.db.Stats().BackgroundError; got != "" {
				t.Errorf("BackgroundError is still %q", got)
			}
			must(t, steps(c.writes(10), c.read, c.verify))
		})
	}
}

func TestReadErrorsAreNeverSwallowed(t *testing.T) {
	t.Parallel()
	base := newMixedClient(1, true)
	must(t, base.run(base.open, base.writes(8), base.compact, base.writes(2), base.flush))
	readers := map[string]func(*client) error{
		"a scan and Get": (*client).read,
		"a compaction":   (*client).compact,
		"Verify":         (*client).verify,
		"a backward scan": func(c *client) error {
			it := c.db.NewIterator(kv.Range{})
			for ok := it.Last(); ok; {
				ok = it.Prev()
			}
			return it.Close()
		},
		"GetMany": func(c *client) error {
			_, err := c.db.GetMany([][]byte{[]byte(marker + "000000"), []byte(marker + "000009")})
			return err
		},
	}
	for name, read := range readers {
		for nth, fired := 1, true; fired; nth++ {
			c := base.afterKill()
			c.opts.CacheSize = 1
			f := &fault{nth: nth, match: func(call faultfs.Call) bool {
				return call.Kind == faultfs.Read && !isSilent(callSite()) && !inBackground(callSite())
			}}
			var err error
			c.db, err = kv.Open(storeDir, &c.opts) // c.open would load the filters and indexes
			must(t, err)
			c.fs.SetHook(f.hook)
			err = read(c)
			c.fs.SetHook(nil)
			if fired = f.fired(); fired != errors.Is(err, errInjected) || errors.Is(err, kv.ErrCorrupt) || !fired && (err != nil || nth == 1) {
				t.Fatalf("%s, %v: got %v", name, f, err)
			}
			must(t, c.run(c.read, c.verify))
		}
	}
}

// inBackground reports whether a call is part of work that nobody asked for.
func inBackground(site string) bool {
	return strings.Contains(site, "work <") && !strings.Contains(site, "compactSpan <")
}

// After such a failure nobody knows what the file holds, so the store must keep still.
func TestFailedLogOrManifestStopsWrites(t *testing.T) {
	t.Parallel()
	for _, kind := range []faultfs.Kind{faultfs.Write, faultfs.Sync} {
		logSite := map[faultfs.Kind]string{faultfs.Write: "Append < writeRecord", faultfs.Sync: "syncLog < writeRecord"}[kind]
		for _, site := range []string{logSite, "install < Apply < AddLog", "install < Apply < flushOldest", "install < Apply < compactTables"} {
			if err := stopsWrites(kind, site); err != nil {
				t.Errorf("a failed %s in %s: %v", kind, site, err)
			}
		}
	}
}

func stopsWrites(kind faultfs.Kind, site string) error {
	c := newClient(1, false)
	f := &fault{nth: 1, match: func(call faultfs.Call) bool { return call.Kind == kind && strings.Contains(callSite(), site) }}
	var syncsAfter atomic.Int32
	var abandoned sync.Map
	if err := steps(c.open, c.writes(5), c.compact); err != nil {
		return err
	}
	it := c.db.NewIterator(kv.Range{}) // its tables die, and would be deleted when it closes
	if err := steps(c.writes(5), c.compact); err != nil {
		return err
	}
	c.fs.SetHook(func(call faultfs.Call) error {
		if f.fired() && call.Kind == faultfs.Sync && call.Name == f.first.Name {
			syncsAfter.Add(1)
		}
		// Another job may be under way. Nothing lists its output, which it must clear up.
		if site := callSite(); call.Kind == faultfs.Remove && !strings.Contains(site, " remove <") && !strings.Contains(site, "AddLog <") {
			abandoned.Store(filepath.Base(call.Name), true)
		}
		return f.hook(call)
	})
	if err := steps(c.writes(5), c.compact); !errors.Is(err, errInjected) {
		return fmt.Errorf("the work ended with %w", err)
	}
	before, _ := c.fs.List(storeDir)
	if err := errors.Join(it.Close(), c.read()); err != nil {
		return err
	}
	for i, err := range []error{c.db.Put(nil, nil), c.sync(), c.flush(), c.compact(), c.close()} {
		if !errors.Is(err, errInjected) {
			return fmt.Errorf("call %d after it gave %w", i, err)
		}
	}
	after, _ := c.fs.List(storeDir)
	for _, name := range before {
		if _, ok := abandoned.Load(name); !ok && !slices.Contains(after, name) {
			return fmt.Errorf("%s was deleted", name)
		}
	}
	if syncsAfter.Load() > 0 {
		return fmt.Errorf("%s was synced again", filepath.Base(f.first.Name))
	}
	c.fs.SetHook(nil)
	return c.carryOn()
}

// Without statfs the store cannot see a full disk coming, so here any write can be the one that fails.
func TestWritesResumeWhenSpaceReturns(t *testing.T) {
	for seed := range uint64(scale(40, 400)) {
		synctest.Test(t, func(t *testing.T) {
			c := newClient(seed, seed%2 == 1)
			c.mixed = seed%3 != 0
			must(t, c.open())
			var writesLeft atomic.Int32
			writesLeft.Store(int32(seed))
			c.fs.SetHook(func(call faultfs.Call) error {
				if call.Kind == faultfs.Write && writesLeft.Add(-1) < 0 {
					return syscall.ENOSPC
				}
				return nil
			})
			if err := c.writes(10_000)(); !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("seed %d: writing gave %v", seed, err)
			}
			time.Sleep(time.Minute)
			c.fs.SetHook(nil)
			time.Sleep(time.Minute)
			cut := func() error { return recovers(c.afterPowerCut(rand.New(rand.NewPCG(seed, 0)))) }
			must(t, c.run(cut, c.writes(10), c.sync, cut, c.read, c.compact, c.verify, cut))
		})
	}
}
