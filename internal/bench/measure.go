package bench

import (
	"context"
	"errors"
	"runtime"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

// experiment is what all passes over one store share.
type experiment struct {
	*config
	dir       string
	data      *dataset
	firstKeys [][]byte
	progress  *progress
}

// compare measures the store in dir with filters off and on.
func compare(ctx context.Context, dir string, c *config, data *dataset, p *progress) (*report, error) {
	keys, err := firstKeys(dir)
	if err != nil {
		return nil, err
	}
	// Left to itself the runtime keeps reading its CPU limit from a file, and
	// the kernel would count those reads.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))

	e := &experiment{config: c, dir: dir, data: data, firstKeys: keys, progress: p}
	r := &report{Settings: c}
	absent, present := c.absentLookups(), c.Lookups-c.absentLookups()
	for _, step := range []struct {
		to   *pass
		plan plan
	}{
		{&r.Absent.Off, plan{"Absent keys, filters off", true, absent, filterblock.None()}},
		{&r.Absent.On, plan{"Absent keys, filters on", true, absent, c.policy()}},
		{&r.Present.Off, plan{"Present keys, filters off", false, present, filterblock.None()}},
		{&r.Present.On, plan{"Present keys, filters on", false, present, c.policy()}},
	} {
		if *step.to, err = e.measure(ctx, step.plan); err != nil {
			return nil, err
		}
	}
	r.summarize()
	return r, nil
}

// plan describes one pass.
type plan struct {
	title   string
	absent  bool
	lookups int64
	policy  filterblock.Policy
}

// measure runs one pass on a freshly opened store, so that none inherits a cache.
func (e *experiment) measure(ctx context.Context, pl plan) (_ pass, err error) {
	opts := &kv.Options{ReadOnly: true, Filter: pl.policy, CacheSize: max(1, e.CacheSize)}
	if e.Cold {
		opts.FS = coldFS()
	}
	db, err := kv.Open(e.dir, opts)
	if err != nil {
		return pass{}, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := preload(ctx, db, e.firstKeys); err != nil {
		return pass{}, err
	}
	runtime.GC() // of the pass before

	before, kernelBefore := db.Stats(), readKernelCounts()
	t, err := e.runLookups(ctx, db, pl)
	if err != nil {
		return pass{}, err
	}
	return newPass(before, db.Stats(), readKernelCounts().since(kernelBefore), t), nil
}
