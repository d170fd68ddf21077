package bench

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
)

// storePolicy opens a store under the policy that it remembers.
var storePolicy filterblock.Policy

// experiment is what all passes over one store share.
type experiment struct {
	*config
	store    string
	tables   []manifest.Table
	progress *progress
}

func newExperiment(dir string, c *config, p *progress) (*experiment, error) {
	// The public API does not give tables' bounds, and the directory may hold
	// dead or half-written tables beside the live ones.
	m, err := manifest.Load(vfs.OS, dir)
	if err != nil {
		return nil, err
	}
	// Left to itself the runtime keeps reading its CPU limit from a file, and
	// the kernel would count those reads.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	return &experiment{config: c, store: dir, tables: m.Tables(), progress: p}, nil
}

// measure runs one pass on a freshly opened store, so that none inherits a cache.
func (e *experiment) measure(ctx context.Context, w workload, policy filterblock.Policy, title string) (_ pass, err error) {
	opts := &kv.Options{ReadOnly: true, Filter: policy, CacheSize: max(1, e.CacheSize)}
	if e.Cold {
		opts.FS = coldFS()
	}
	db, err := kv.Open(e.store, opts)
	if err != nil {
		return pass{}, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := e.preload(ctx, db); err != nil {
		return pass{}, err
	}
	runtime.GC() // of the pass before

	before, kernelBefore := db.Stats(), readKernelCounts()
	t, err := e.runLookups(ctx, db, w, title)
	if err != nil {
		return pass{}, err
	}
	return newPass(before, db.Stats(), readKernelCounts().since(kernelBefore), t), nil
}

// preload brings every index and filter into memory, so that each read after it
// is of a data block. Seeks load the indexes, and read the same few blocks
// whether filters are off or on. Lookups of the same keys then load the filters
// and need no other block, so both sides start with the same cache. (One too
// small for those blocks starts full on both.)
func (e *experiment) preload(ctx context.Context, db *kv.DB) error {
	for _, t := range e.tables {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// A newer version of the first key would stop its lookup short of the table.
		for _, key := range [][]byte{t.Smallest, append(slices.Clip(t.Smallest), 0)} {
			it := db.NewIterator(kv.Range{})
			it.SeekGE(key)
			_, err := db.Has(key)
			if err := errors.Join(err, it.Close()); err != nil {
				return err
			}
		}
	}
	return nil
}
