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

// filterChoice says which of a store's filters a pass consults.
type filterChoice struct {
	policy filterblock.Policy
	prefix filterblock.PrefixRule
}

var (
	filtersOff = filterChoice{policy: filterblock.None()}
	filtersOn  = filterChoice{} // the store uses the settings that it has saved
)

func (f filterChoice) options(cacheSize int64) *kv.Options {
	return &kv.Options{ReadOnly: true, Filter: f.policy, Prefix: f.prefix, CacheSize: max(1, cacheSize)}
}

// experiment is what all passes over one store share.
type experiment struct {
	*config
	files    vfs.FS
	store    string
	tables   []manifest.Table
	progress *progress
}

func newExperiment(files vfs.FS, dir string, c *config, p *progress) (*experiment, error) {
	// The public API does not give tables' key ranges, and the directory may hold
	// obsolete or half-written tables beside the live ones.
	_, store, err := manifest.Load(files, dir)
	if err != nil {
		return nil, err
	}
	// Unless GOMAXPROCS is set, the runtime keeps reading its CPU limit from a
	// file, and the kernel would count those reads.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	tables := slices.DeleteFunc(store.Added, func(t manifest.Table) bool { return t.Ranges })
	return &experiment{config: c, files: files, store: dir, tables: tables, progress: p}, nil
}

// measure runs one pass on a freshly opened store, so that none inherits a cache.
func (e *experiment) measure(ctx context.Context, w workload, filters filterChoice, title string) (_ pass, err error) {
	opts := filters.options(e.CacheSize)
	opts.FS = e.files
	if e.Cold {
		opts.FS = coldFS(e.files)
	}
	db, err := kv.Open(e.store, opts)
	if err != nil {
		return pass{}, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := e.preload(ctx, db); err != nil {
		return pass{}, err
	}
	runtime.GC() // collect the previous pass's cache now, not during this pass

	before := db.Stats()
	kernelBefore := readKernelCounts()
	t, err := e.runLookups(ctx, db, w, title)
	if err != nil {
		return pass{}, err
	}
	kernel := readKernelCounts().since(kernelBefore)
	return newPass(w.ops, before, db.Stats(), kernel, t), nil
}

// preload brings every index and filter into memory, so that each read after it
// is of a data block. Unbounded seeks load the indexes, and read the same few
// blocks whether filters are off or on. Lookups and prefix scans at the same keys
// then load the filters and need no other block, so both passes start with the
// same cache. (A cache that is too small for those blocks starts full in both.)
func (e *experiment) preload(ctx context.Context, db *kv.DB) error {
	rule := db.Stats().Prefix
	for _, t := range e.tables {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// If a newer table has this table's first key, that lookup never gets here, so
		// look up the next possible key too.
		for _, key := range [][]byte{t.Smallest, append(slices.Clip(t.Smallest), 0)} {
			seekErr := seekTo(db, kv.Range{}, key)
			_, err := db.Has(key)
			if err := errors.Join(seekErr, err); err != nil {
				return err
			}
		}
		if prefix, ok := rule.Of(t.Smallest); ok {
			if err := errors.Join(seekTo(db, kv.Range{}, prefix), seekTo(db, kv.Prefix(prefix), prefix)); err != nil {
				return err
			}
		}
	}
	return nil
}

func seekTo(db *kv.DB, r kv.Range, key []byte) error {
	it := db.NewIterator(r)
	it.SeekGE(key)
	return it.Close()
}
