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

// existingStore is the store of --db, fixed at one moment.
type existingStore struct {
	*kv.Snapshot // for which no more keys expire
	db           *kv.DB
	files        *frozenFS
}

func openExisting(dir string) (*existingStore, error) {
	for lastFault := ""; ; {
		// An ordinary reader can tell a missing or corrupt store from a busy one.
		db, err := kv.Open(dir, filtersOn.options(0))
		switch {
		case errors.Is(err, fs.ErrNotExist) && !errors.Is(err, kv.ErrCorrupt):
			return nil, fmt.Errorf("--db: there is no store at %s", dir)
		case err != nil:
			return nil, fmt.Errorf("--db: %w", err)
		}
		if err := db.Close(); err != nil {
			return nil, err
		}
		s, err := freeze(dir)
		if err == nil || err.Error() == lastFault {
			return s, err
		}
		lastFault = err.Error() // the writer changed the files while they were being opened
	}
}

func freeze(dir string) (*existingStore, error) {
	files := newFrozenFS()
	db, err := kv.Open(dir, &kv.Options{ReadOnly: true, CacheSize: 1, FS: files})
	if err != nil {
		return nil, fmt.Errorf("--db: %w", errors.Join(err, files.close()))
	}
	return &existingStore{Snapshot: db.NewSnapshot(), db: db, files: files}, nil
}

func (s *existingStore) close() error { return errors.Join(s.Close(), s.db.Close(), s.files.close()) }

// compareExisting measures the user's store. The expected answers come from an
// iterator, which uses no filter and shares little code with a lookup.
func compareExisting(c *config, lookups [][]byte, p *progress) (_ *report, err error) {
	store, err := openExisting(c.DB)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, store.close()) }()
	stats := store.db.Stats()
	// The defaults of these three describe generated data, not this store.
	c.Keys = 0
	c.KeySize = 0
	c.ValueSize = 0
	c.Filter = stats.Filter.Kind()
	c.BitsPerKey = stats.Filter.BitsPerKey()
	if err := checkDisk(c.DB, c, 0); err != nil {
		return nil, err
	}
	e, err := newExperiment(store.files, c.DB, c, p)
	if err != nil {
		return nil, err
	}
	ctx, stop := catchSignals()
	defer stop()

	if lookups != nil {
		c.fitDefaults(stats.TableBytes)
		return e.replay(ctx, &dataset{config: c, store: store}, lookups)
	}
	data, err := scanDataset(ctx, store, c, p)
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

func seekAnswers(ctx context.Context, store *existingStore, lookups [][]byte, p *progress) (_ []query, err error) {
	it := store.NewIterator(kv.Range{})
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
			queries[i].expectation = answerAt(it)
		}
	}
	return queries, nil
}

func answerAt(it *kv.Iterator) expectation {
	return expectation{sum: xxhash.Sum64(it.Value()), expires: expiryOf(it)}
}

// expiryOf returns expectation.expires for an iterator's key.
func expiryOf(it *kv.Iterator) int64 {
	if expires := it.Expiry(); !expires.IsZero() {
		return expires.UnixMilli()
	}
	return 0
}

// scanDataset reads the whole store once and keeps a sample of it.
func scanDataset(ctx context.Context, store *existingStore, c *config, p *progress) (_ *dataset, err error) {
	it := store.NewIterator(kv.Range{})
	defer func() { err = errors.Join(err, it.Close()) }()
	s := newSample(maxSampleBytes)
	entries := store.db.Stats().Entries
	var keyBytes, valueBytes int64
	for key, value := range it.All() {
		if s.seen%stepsPerCheck == 0 {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			p.show("Sampling the store's keys", s.seen, max(entries, s.seen+1))
		}
		s.add(key, func() expectation { return answerAt(it) })
		keyBytes += int64(len(key))
		valueBytes += int64(len(value))
	}
	c.Keys = s.seen
	c.KeySize = average(keyBytes, s.seen)
	c.ValueSize = average(valueBytes, s.seen)
	keys, answers := s.finish()
	return &dataset{config: c, keys: keys, answers: answers, store: store}, nil
}
