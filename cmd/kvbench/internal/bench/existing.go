package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/cespare/xxhash/v2"

	"github.com/siftkv/siftkv/kv"
)

// A long scan updates the progress bar and checks for Ctrl-C once in this many keys.
const stepsPerCheck = 1 << 10

// openExisting opens the store of --db.
func openExisting(dir string) (*kv.DB, error) {
	db, err := kv.Open(dir, &kv.Options{ReadOnly: true, CacheSize: 1})
	switch {
	case errors.Is(err, kv.ErrLocked):
		return nil, fmt.Errorf("--db: %s is locked by a program that writes to it; stop that, or measure a backup", dir)
	case errors.Is(err, fs.ErrNotExist) && !errors.Is(err, kv.ErrCorrupt):
		return nil, fmt.Errorf("--db: there is no store at %s", dir)
	case err != nil:
		return nil, fmt.Errorf("--db: %w", err)
	}
	return db, nil
}

// compareExisting measures the user's store. The expected answers come from an
// iterator, which uses no filter and shares little code with a lookup.
func compareExisting(c *config, lookups [][]byte, p *progress) (_ *report, err error) {
	// The store stays open, to keep writers out between the passes.
	db, err := openExisting(c.DB)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	stats := db.Stats()
	// The defaults of these three describe generated data, not this store.
	c.Keys = 0
	c.KeySize = 0
	c.ValueSize = 0
	c.Filter = stats.Filter.Kind()
	c.BitsPerKey = stats.Filter.BitsPerKey()
	if err := checkDisk(c.DB, c, 0); err != nil {
		return nil, err
	}
	e, err := newExperiment(c.DB, c, p)
	if err != nil {
		return nil, err
	}
	ctx, stop := catchSignals()
	defer stop()

	if lookups != nil {
		c.fitDefaults(stats.TableBytes)
		return e.replay(ctx, &dataset{config: c, store: db}, lookups)
	}
	data, err := scanDataset(ctx, db, c, p)
	if err != nil {
		return nil, err
	}
	if c.Keys == 0 {
		c.AbsentShare = 1
	}
	c.fitDefaults(stats.TableBytes)
	r, err := e.compare(ctx, data)
	if err == nil && stats.PrefixFilterBytes > 0 && r.filtered() {
		r.Scans, err = e.compareScans(ctx, data, stats.Prefix)
	}
	return r, err
}

func seekAnswers(ctx context.Context, db *kv.DB, lookups [][]byte, p *progress) (_ []query, err error) {
	it := db.NewIterator(kv.Range{})
	defer func() { err = errors.Join(err, it.Close()) }()
	queries := make([]query, len(lookups))
	for i, key := range lookups {
		if i%stepsPerCheck == 0 {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			p.show("Reading expected answers", int64(i), int64(len(lookups)))
		}
		queries[i].key = key
		if it.SeekGE(key) && bytes.Equal(it.Key(), key) {
			queries[i].present = true
			queries[i].sum = xxhash.Sum64(it.Value())
		}
	}
	return queries, nil
}

// scanDataset reads the whole store once and keeps a sample of it.
func scanDataset(ctx context.Context, db *kv.DB, c *config, p *progress) (_ *dataset, err error) {
	it := db.NewIterator(kv.Range{})
	defer func() { err = errors.Join(err, it.Close()) }()
	s := newSample(maxSampleBytes)
	entries := db.Stats().Entries
	var keyBytes, valueBytes int64
	for key, value := range it.All() {
		if s.seen%stepsPerCheck == 0 {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			p.show("Sampling the store's keys", s.seen, max(entries, s.seen+1))
		}
		s.add(key, value)
		keyBytes += int64(len(key))
		valueBytes += int64(len(value))
	}
	c.Keys = s.seen
	c.KeySize = average(keyBytes, s.seen)
	c.ValueSize = average(valueBytes, s.seen)
	keys, sums := s.finish()
	return &dataset{config: c, keys: keys, sums: sums, store: db}, nil
}
