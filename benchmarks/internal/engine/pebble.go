package engine

import (
	"errors"
	"io"
	"runtime"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

type pebbleStore struct {
	*pebble.DB
	write *pebble.WriteOptions
	opts  *pebble.Options
	dir   string
}

// pebbleLogger drops progress messages and keeps errors.
type pebbleLogger struct{ pebble.Logger }

func (pebbleLogger) Infof(string, ...any) {}

func openPebble(c Config) (Store, error) {
	// Pebble charges memtables to the cache. One that takes no writes stays small.
	const idleMemtables = 1 << 20
	opts := &pebble.Options{
		CacheSize:                   c.CacheSize + c.IndexSize + idleMemtables,
		CompactionConcurrencyRange:  func() (int, int) { return 1, runtime.NumCPU() },
		FormatMajorVersion:          pebble.FormatNewest,
		L0CompactionThreshold:       2,
		L0StopWritesThreshold:       1000,
		Logger:                      pebbleLogger{pebble.DefaultLogger},
		MaxOpenFiles:                maxOpenFiles,
		MemTableSize:                MemtableSize,
		MemTableStopWritesThreshold: 4,
	}
	// Compactions triggered by reads would empty the cache in mid-measurement.
	opts.Experimental.ReadSamplingMultiplier = -1
	// Snappy gives up on columnar blocks that begin with many random keys.
	opts.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	if c.blobs {
		opts.Experimental.ValueSeparationPolicy = pebbleBlobPolicy
	}
	for i := range opts.Levels {
		opts.Levels[i].FilterPolicy = bloom.FilterPolicy(bitsPerKey)
		opts.Levels[i].IndexBlockSize = 256 << 10
	}
	opts.EnsureDefaults() // for Ingest; Open fills in only its own copy
	db, err := pebble.Open(c.Dir, opts)
	if err != nil {
		return nil, err
	}
	return &pebbleStore{db, &pebble.WriteOptions{Sync: c.Sync}, opts, c.Dir}, nil
}

// pebbleBlobPolicy sets no minimum age for rewriting a blob file, or a short run would reclaim no space.
func pebbleBlobPolicy() pebble.ValueSeparationPolicy {
	return pebble.ValueSeparationPolicy{Enabled: true, MinimumSize: minBlobSize, MaxBlobReferenceDepth: 10, TargetGarbageRatio: 0.2}
}

func (s *pebbleStore) Put(key, value []byte) error { return s.Set(key, value, s.write) }

func (s *pebbleStore) Write(keys, values [][]byte) error {
	batch := s.NewBatch()
	for i, key := range keys {
		if err := batch.Set(key, values[i], nil); err != nil {
			return errors.Join(err, batch.Close())
		}
	}
	return errors.Join(batch.Commit(s.write), batch.Close())
}

func (s *pebbleStore) Settle() error {
	if err := s.Flush(); err != nil {
		return err
	}
	// There may be a moment between one compaction and the next, so see it idle twice.
	for idle := 0; idle < 2; {
		time.Sleep(settlePoll)
		idle++
		if s.Metrics().Compact.NumInProgress > 0 {
			idle = 0
		}
	}
	return nil
}

// Counts misses the reads that Get makes in the last level, whose filters it
// ignores, so FalsePositives is right only for a reader with ReadOptions.Seek.
func (s *pebbleStore) Counts() (Counts, error) {
	levels, err := s.SSTables(pebble.WithProperties())
	counts := Counts{FalsePositives: s.Metrics().Filter.Misses}
	for _, tables := range levels {
		for _, table := range tables {
			counts.FilterBytes += int64(table.Properties.FilterSize)
		}
	}
	return counts, err
}

type pebbleReader struct {
	view     pebble.Reader
	seeker   *pebble.Iterator // nil unless ReadOptions.Seek
	borrowed io.Closer        // holds the last value that Get returned
}

func (s *pebbleStore) NewReader(o ReadOptions) (Reader, error) {
	r := &pebbleReader{view: s.DB}
	if o.Snapshot {
		r.view = s.NewSnapshot()
	}
	if o.Seek {
		var err error
		r.seeker, err = r.view.NewIter(&pebble.IterOptions{UseL6Filters: true})
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	return r, nil
}

func (r *pebbleReader) Find(key []byte) (value []byte, err error) {
	if r.seeker != nil {
		// Under the default comparer, a key's prefix is the whole key.
		if !r.seeker.SeekPrefixGE(key) {
			return nil, r.seeker.Error()
		}
		return r.seeker.ValueAndErr()
	}
	if err := r.release(); err != nil {
		return nil, err
	}
	value, r.borrowed, err = r.view.Get(key)
	return value, ignoreNotFound(err, pebble.ErrNotFound)
}

// Has can leave a separated value unread only if it seeks.
func (r *pebbleReader) Has(key []byte) (bool, error) {
	if r.seeker != nil {
		return r.seeker.SeekPrefixGE(key), r.seeker.Error()
	}
	value, err := r.Find(key)
	return value != nil, err
}

func (r *pebbleReader) release() (err error) {
	if r.borrowed != nil {
		err = r.borrowed.Close()
		r.borrowed = nil
	}
	return err
}

func (r *pebbleReader) Close() error {
	err := r.release()
	if r.seeker != nil {
		err = errors.Join(err, r.seeker.Close())
	}
	if snapshot, ok := r.view.(*pebble.Snapshot); ok {
		err = errors.Join(err, snapshot.Close())
	}
	return err
}

type pebbleScanner struct {
	*pebble.Iterator
	backward bool
}

func (s *pebbleStore) NewScanner(backward bool) (Scanner, error) {
	it, err := s.NewIter(nil)
	return pebbleScanner{it, backward}, err
}

func (s pebbleScanner) Scan(from []byte, n int, visit func(key, value []byte)) error {
	seek, step := s.SeekGE, s.Next
	if s.backward {
		seek = s.SeekLT
		step = s.Prev
	}
	for ok := seek(from); ok; ok = n > 0 && step() {
		value, err := s.ValueAndErr()
		if err != nil {
			return err
		}
		visit(s.Key(), value)
		n--
	}
	return s.Error()
}

func (s *pebbleStore) ListKeys(from []byte, n int, visit func(key []byte)) error {
	it, err := s.NewIter(nil)
	if err != nil {
		return err
	}
	for ok := it.SeekGE(from); ok; ok = n > 0 && it.Next() {
		visit(it.Key())
		n--
	}
	return it.Close()
}
