package work

import (
	"os"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
	"github.com/siftkv/siftkv/benchmarks/internal/result"
)

const batchEntries = 1000

// batcher writes the entries that a cursor names.
type batcher struct {
	set          dataset.Set
	cursor       *dataset.Cursor
	version      uint8 // of the values
	fill         func(value []byte, rank int, key []byte)
	keys, values [batchEntries][]byte
}

func newBatcher(set dataset.Set, cursor *dataset.Cursor) *batcher {
	b := &batcher{set: set, cursor: cursor, version: 1, fill: set.FillValue}
	buf := make([]byte, batchEntries*set.ValueSize)
	for i := range b.values {
		b.values[i] = buf[i*set.ValueSize:][:set.ValueSize]
	}
	return b
}

// write stores the next n entries, in batches.
func (b *batcher) write(store engine.Store, n int) error {
	for ; n > 0; n -= batchEntries {
		size := min(n, batchEntries)
		for i := range size {
			key, rank := b.cursor.Next()
			b.keys[i] = key
			b.fill(b.values[i], dataset.Versioned(rank, b.version), key)
		}
		if err := store.Write(b.keys[:size], b.values[:size]); err != nil {
			return err
		}
	}
	return nil
}

// writeAndSettle times storing the whole dataset, with the compactions that follow.
func (b *batcher) writeAndSettle(store engine.Store) (time.Duration, error) {
	start := time.Now()
	if err := b.write(store, b.set.Keys); err != nil {
		return 0, err
	}
	err := store.Settle()
	return time.Since(start), err
}

// load is the first work, so the store that it times serves all the others.
func load(s *session) error {
	elapsed, err := s.fill(s.configFor(cached), func(f func() error) error { return s.profile(engine.ReadOptions{}, f) })
	if err != nil {
		return err
	}
	return s.report(engine.ReadOptions{}, s.loadResult(float64(elapsed)))
}

// loadResult divides a cost of the load among the keys.
func (s *session) loadResult(total float64) result.Result {
	r := result.Result{Value: total / float64(s.Dataset.Keys)}
	if s.engine.BTree {
		r.Caveat = "it is loaded in sorted order"
	}
	return r
}

// bytesWritten reports the bytes of the load's write calls: its log, its flushes and its compactions.
func bytesWritten(s *session) error {
	c := s.configFor(cached)
	if err := s.ensureLoaded(c); err != nil {
		return err
	}
	r := s.loadResult(float64(s.loaded[c.Dir]))
	if s.engine.MapsFiles && !s.engine.BTree { // bbolt maps its file only to read it
		r.Caveat = "it maps its files, and those writes are not counted"
	}
	return s.report(engine.ReadOptions{}, r)
}

// ensureLoaded loads the store that c names, unless that has been done.
func (s *session) ensureLoaded(c engine.Config) error {
	if _, ok := s.loaded[c.Dir]; ok {
		return nil
	}
	state := cached
	if c.Ribbon {
		state = ribbonCached
	} else if c.TTL != 0 {
		state = ttlCached
	}
	_, err := s.fill(s.configFor(state), func(f func() error) error { return f() })
	return err
}

// copyLoaded replaces dir with a copy of the loaded store, which must be closed.
func (s *session) copyLoaded(dir string) error {
	loaded := s.configFor(cached)
	if err := s.ensureLoaded(loaded); err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.CopyFS(dir, os.DirFS(loaded.Dir))
}

// fill writes the dataset to a new store and lets it settle, all inside around.
func (s *session) fill(c engine.Config, around func(func() error) error) (elapsed time.Duration, err error) {
	keys := s.lists[shuffled]
	if s.engine.BTree {
		keys = s.Dataset.Sorted
	}
	b := newBatcher(s.Dataset, keys().Cursor(0))
	if err := os.RemoveAll(c.Dir); err != nil {
		return 0, err
	}
	store, err := s.open(c)
	if err != nil {
		return 0, err
	}
	defer closing(store, &err)
	before, err := readKernelCounts()
	if err != nil {
		return 0, err
	}
	err = around(func() (err error) {
		elapsed, err = b.writeAndSettle(store)
		return err
	})
	if err != nil {
		return 0, err
	}
	after, err := readKernelCounts()
	if err != nil {
		return 0, err
	}
	s.loaded[c.Dir] = after.writtenBytes - before.writtenBytes
	return elapsed, s.findAll(store, engine.ReadOptions{}, keys().Cursor(0), min(s.Dataset.Keys, readBackKeys))
}
