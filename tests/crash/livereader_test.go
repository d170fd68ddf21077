package crash

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/siftkv/siftkv/internal/faultfs"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/manifest"
)

// follower reads a store beside the writer of a history.
type follower struct {
	*history
	dir, copiesDir string
	opts           kv.Options
	rng            *rand.Rand
	acked          *atomic.Int32 // by the writer

	db      *kv.DB
	seen    int          // how many batches db shows
	old     *kv.Snapshot // from before a Refresh
	oldSeen int
	copies  int
}

// newFollower gives every third seed too few descriptors to hold all files open.
func newFollower(h *history, seed uint64, acked *atomic.Int32, dir, copiesDir string) *follower {
	f := &follower{history: h, dir: dir, copiesDir: copiesDir, rng: rand.New(rand.NewPCG(seed, 1)), acked: acked}
	f.opts = kv.Options{ReadOnly: true, CacheSize: 1, MaxOpenFiles: 1000}
	if seed%3 == 2 {
		f.opts.MaxOpenFiles = fewFiles
	}
	return f
}

const fewFiles = 16

// look catches up, and then checks the store in one of several ways.
func (f *follower) look() error {
	err := f.catchUp()
	if err == nil {
		err = []func() error{f.db.Verify, f.checkCopy, f.checkSnapshot, f.checkSnapshot, f.read, f.read, f.close}[f.rng.IntN(7)]()
	}
	if f.opts.MaxOpenFiles == fewFiles && errors.Is(err, kv.ErrStale) && !errors.Is(err, kv.ErrCorrupt) {
		return nil
	}
	return err
}

func (f *follower) catchUp() (err error) {
	least := max(f.seen, int(f.acked.Load()))
	if f.db == nil {
		f.db, err = kv.Open(f.dir, &f.opts)
	} else {
		err = f.db.Refresh()
	}
	if err != nil {
		return err
	}
	n, err := f.check(f.db, least, math.MaxInt)
	f.seen = max(f.seen, n)
	return err
}

func (f *follower) read() error {
	_, err := f.check(f.db, f.seen, f.seen)
	return err
}

func (f *follower) checkSnapshot() (err error) {
	if f.old != nil {
		_, err = f.check(f.old, f.oldSeen, f.oldSeen)
		err = errors.Join(err, f.old.Close())
	}
	f.old, f.oldSeen = f.db.NewSnapshot(), f.seen
	return err
}

// checkCopy makes a backup or a checkpoint, which must hold just what the follower sees.
func (f *follower) checkCopy() error {
	f.copies++
	dir := filepath.Join(f.copiesDir, fmt.Sprint(f.copies))
	if err := []func(string) error{f.db.Backup, f.db.Checkpoint}[f.copies%2](dir); err != nil {
		return err
	}
	db, err := kv.Open(dir, &kv.Options{FS: f.opts.FS, ReadOnly: true})
	if err == nil {
		_, err = f.check(db, f.seen, f.seen)
		err = errors.Join(err, db.Verify(), db.Close())
	}
	if err != nil {
		return fmt.Errorf("in a copy: %w", err)
	}
	return nil
}

func (f *follower) close() error {
	db := f.db
	if f.db, f.old = nil, nil; db == nil {
		return nil
	}
	return db.Close()
}

// follow runs work with a follower of c. The hook sees the follower's calls on c's files.
func (c *client) follow(hook faultfs.Hook, work func(*follower) error) error {
	fsys := c.fs.Beside()
	var changed atomic.Pointer[faultfs.Call]
	fsys.SetHook(func(call faultfs.Call) error {
		if !strings.HasPrefix(call.Name, storeDir) {
			return nil
		}
		if call.Kind.Changes() || call.Kind == faultfs.Lock {
			changed.Store(&call)
		}
		return hook(call)
	})
	f := newFollower(c.history, c.seed, &c.acked, storeDir, filepath.FromSlash("/copies"))
	f.opts.FS = fsys
	err := errors.Join(c.run(c.open, func() error { return work(f) }), f.close(), fsys.Misuse())
	if call := changed.Load(); call != nil {
		return fmt.Errorf("the reader made the call %v", *call)
	}
	return err
}

func noHook(faultfs.Call) error { return nil }

// die fails all of c's changes from the nth on, which leaves the files as a kill does.
func (c *client) die(nth int) error {
	f := &fault{nth: nth, forGood: true, match: func(call faultfs.Call) bool { return call.Kind.Changes() }}
	c.fs.SetHook(f.hook)
	defer c.fs.SetHook(nil)
	if err := errors.Join(c.writes(nth)(), c.close()); err != nil && !errors.Is(err, errInjected) {
		return err
	}
	return nil
}

// doSomething takes the writer one random step on.
func (c *client) doSomething(rng *rand.Rand) error {
	if c.db == nil {
		return c.open()
	}
	die := func() error { return c.die(1 + rng.IntN(20)) }
	return []func() error{c.writeNext, c.writeNext, c.writeNext, c.writes(4), c.writes(9), c.sync, c.flush, c.compact, c.close, die}[rng.IntN(10)]()
}

func TestWriterActsBetweenAReadersCalls(t *testing.T) {
	t.Parallel()
	for seed := range uint64(scale(12, 1200)) {
		c, rng := newMixedClient(seed, seed%2 == 1), rand.New(rand.NewPCG(seed, 2))
		var mu sync.Mutex
		var writerErr error
		oneIn, stepsLeft := 0, 0
		act := func(faultfs.Call) error {
			mu.Lock()
			defer mu.Unlock()
			for stepsLeft > 0 && writerErr == nil && rng.IntN(oneIn) == 0 {
				stepsLeft--
				writerErr = c.doSomething(rng)
			}
			return nil
		}
		err := c.follow(act, func(f *follower) (err error) {
			for err == nil && writerErr == nil && c.acked.Load() < 120 {
				oneIn, stepsLeft = []int{2, 5, 20, 80}[rng.IntN(4)], 4
				err = f.look()
			}
			return errors.Join(err, writerErr)
		})
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestReaderLooksBetweenAWritersCalls(t *testing.T) {
	t.Parallel()
	for seed := uint64(1); seed <= uint64(scale(2, 120)); seed++ {
		c, x := newMixedClient(seed, seed%2 == 1), &crasher{seed: seed}
		var mu sync.Mutex
		must(t, c.follow(noHook, func(f *follower) error {
			return x.atEachStep(c, func() error { return steps(c.close, c.workload) }, func(*rand.Rand) error {
				mu.Lock()
				defer mu.Unlock()
				return f.look()
			})
		}))
	}
}

func TestGoroutinesShareAReader(t *testing.T) {
	t.Parallel()
	for seed := range uint64(scale(4, 400)) {
		c := newMixedClient(seed, seed%2 == 1)
		err := c.follow(noHook, func(f *follower) (err error) {
			f.opts.MaxOpenFiles = 0
			err = f.catchUp()
			for rng := rand.New(rand.NewPCG(seed, 2)); err == nil && c.acked.Load() < 100; {
				var readers sync.WaitGroup
				errs := make([]error, 3)
				for i := range errs {
					readers.Go(func() { errs[i] = errors.Join(f.readShared(i == 0), f.readShared(false)) })
				}
				err = c.doSomething(rng)
				readers.Wait()
				err = errors.Join(err, errors.Join(errs...))
			}
			return err
		})
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

// readShared allows for other goroutines that call Refresh meanwhile.
func (f *follower) readShared(verify bool) error {
	least := int(f.acked.Load())
	err := f.db.Refresh()
	for i := least - 1; i >= 0 && err == nil; i -= 5 {
		_, err = f.db.Get(fmt.Appendf(nil, "%s%06d", marker, i))
	}
	if err == nil && verify {
		err = f.db.Verify()
	}
	if err != nil {
		return err
	}
	snapshot := f.db.NewSnapshot()
	_, err = f.check(snapshot, least, math.MaxInt)
	return errors.Join(err, snapshot.Close())
}

// A Refresh that fails changes nothing, and the next one lets go of all deleted files.
func TestFailingCallsInRefresh(t *testing.T) {
	t.Parallel()
	for seed := range uint64(scale(2, 24)) {
		for nth, fired := 1, true; fired; nth++ {
			c := newMixedClient(3*seed, seed%2 == 1)
			var refreshing atomic.Bool
			var openFiles atomic.Int32
			fault := &fault{nth: nth, match: func(call faultfs.Call) bool { return refreshing.Load() && call.Kind != faultfs.Close }}
			hook := func(call faultfs.Call) error {
				err := fault.hook(call)
				if err == nil {
					openFiles.Add(map[faultfs.Kind]int32{faultfs.Open: 1, faultfs.Close: -1}[call.Kind])
				}
				return err
			}
			err := c.follow(hook, func(f *follower) error {
				refresh := func() error {
					refreshing.Store(true)
					err := f.db.Refresh()
					if refreshing.Store(false); errors.Is(err, errInjected) && !errors.Is(err, kv.ErrCorrupt) {
						return f.read()
					} else if err == nil && fault.fired() && !isSilent(fault.site) {
						return errors.New("the failure was swallowed")
					}
					return err
				}
				checkOpenFiles := func() error {
					names, err := c.fs.List(storeDir)
					if open := int(openFiles.Load()); open > len(names)-len([]string{manifest.Name, manifest.LockName}) {
						return fmt.Errorf("the reader holds %d files open, and the store has %v", open, names)
					}
					return err
				}
				return steps(c.writes(6), c.close, f.catchUp, c.open, c.writes(int(seed%3*4)), c.compact, c.writes(3), c.close, refresh, f.catchUp, checkOpenFiles)
			})
			if err != nil {
				t.Fatalf("seed %d, %v: %v", seed, fault, err)
			}
			fired = fault.fired()
		}
	}
}

func TestReadersBesideAProcessThatIsKilled(t *testing.T) {
	t.Parallel()
	var looks atomic.Int64
	for seed := range uint64(scale(2, 100)) {
		seed *= 3 // so that two seeds have both styles, with and without syncs
		dir, h, rng := t.TempDir(), &history{seed: seed, mixed: true}, rand.New(rand.NewPCG(seed, 0))
		db, err := kv.Open(dir, nil)
		must(t, err)
		must(t, db.Close())
		var acked atomic.Int32
		var stop atomic.Bool
		var readers sync.WaitGroup
		followers := []*follower{newFollower(h, 3*seed, &acked, dir, t.TempDir()), newFollower(h, 3*seed+2, &acked, dir, t.TempDir())}
		for _, f := range followers {
			readers.Go(func() {
				for !stop.Load() && !t.Failed() {
					if err := f.look(); err != nil {
						t.Errorf("seed %d, MaxOpenFiles %d: %v", seed, f.opts.MaxOpenFiles, err)
					}
					looks.Add(1)
				}
			})
		}
		stopReaders := func() { stop.Store(true); readers.Wait() }
		t.Cleanup(stopReaders)
		for range 5 {
			c := startChild(t, dir, seed)
			for range 2 + rng.IntN(150) {
				must(t, c.readAcks(1))
				acked.Store(max(acked.Load(), int32(c.acked)))
			}
			c.kill(t)
			acked.Store(max(acked.Load(), int32(c.acked)))
		}
		stopReaders()

		// The store now needs a recovery, which is not for a reader to make.
		before := readFiles(t, dir)
		for _, f := range followers {
			must(t, steps(f.catchUp, func() error { return f.db.Verify() }, f.checkCopy, f.checkCopy, f.close))
		}
		if !reflect.DeepEqual(before, readFiles(t, dir)) {
			t.Fatalf("seed %d: the readers changed a file", seed)
		}
	}
	t.Logf("%d looks", looks.Load())
}

func readFiles(t *testing.T, dir string) map[string][]byte {
	entries, err := os.ReadDir(dir)
	must(t, err)
	files := map[string][]byte{}
	for _, entry := range entries {
		files[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name()))
		must(t, err)
	}
	return files
}
