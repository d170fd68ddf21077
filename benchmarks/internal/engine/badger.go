package engine

import (
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4"
)

type badgerStore struct {
	db    *badger.DB
	opts  badger.Options
	blobs bool
}

func openBadger(c Config) (Store, error) {
	opts := badger.DefaultOptions(c.Dir).
		WithBlockCacheSize(c.CacheSize).
		WithBloomFalsePositive(0.001). // what its formula turns into 10 bits per key
		WithDetectConflicts(c.Transactions).
		WithLoggingLevel(badger.ERROR).
		WithMemTableSize(MemtableSize).
		WithMetricsEnabled(false).
		WithNumCompactors(max(2, runtime.NumCPU())).
		WithSyncWrites(c.Sync)
	if c.blobs {
		opts = opts.WithValueThreshold(minBlobSize)
	}
	db, err := badger.Open(opts)
	if err != nil {
		return nil, err
	}
	return &badgerStore{db, opts, c.blobs}, nil
}

func (s *badgerStore) Put(key, value []byte) error {
	return s.db.Update(func(txn *badger.Txn) error { return txn.Set(key, value) })
}

func (s *badgerStore) Write(keys, values [][]byte) error {
	batch := s.db.NewWriteBatch()
	defer batch.Cancel()
	for i, key := range keys {
		if err := batch.Set(key, values[i]); err != nil {
			return err
		}
	}
	return batch.Flush()
}

// Settle reopens the store: only Close flushes, or waits for a running compaction.
func (s *badgerStore) Settle() error {
	for {
		for s.wantsCompaction() {
			time.Sleep(settlePoll)
		}
		if err := s.collectValueLog(); err != nil {
			return err
		}
		if err := s.db.Close(); err != nil {
			return err
		}
		db, err := badger.Open(s.opts)
		if err != nil {
			return err
		}
		s.db = db
		if !s.wantsCompaction() {
			return nil
		}
	}
}

// collectValueLog does the garbage collection that Badger leaves to its caller.
func (s *badgerStore) collectValueLog() error {
	const discardRatio = 0.5 // as Badger recommends
	for s.blobs {
		err := s.db.RunValueLogGC(discardRatio)
		if errors.Is(err, badger.ErrNoRewrite) {
			break
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *badgerStore) wantsCompaction() bool {
	return slices.ContainsFunc(s.db.Levels(), func(l badger.LevelInfo) bool { return l.Adjusted >= 1 })
}

func (s *badgerStore) Close() error { return s.db.Close() }

// badgerReader reuses one transaction, which is also Badger's snapshot.
type badgerReader struct {
	db     *badger.DB
	txn    *badger.Txn
	fresh  bool
	values badgerValues
}

func (s *badgerStore) NewReader(o ReadOptions) (Reader, error) {
	return &badgerReader{s.db, s.db.NewTransaction(false), o.Fresh, badgerValues{blobs: s.blobs}}, nil
}

// item returns nil if the key is absent.
func (r *badgerReader) item(key []byte) (*badger.Item, error) {
	if r.fresh {
		r.txn.Discard()
		r.txn = r.db.NewTransaction(false)
	}
	item, err := r.txn.Get(key)
	return item, ignoreNotFound(err, badger.ErrKeyNotFound)
}

func (r *badgerReader) Find(key []byte) ([]byte, error) {
	item, err := r.item(key)
	if item == nil {
		return nil, err
	}
	return r.values.of(item)
}

func (r *badgerReader) Has(key []byte) (bool, error) {
	item, err := r.item(key)
	return item != nil, err
}

// badgerValues fetches values, each of which is valid until the next.
type badgerValues struct {
	blobs bool
	buf   []byte
}

// of borrows a value that is kept in the tree, whose memory the item owns. One
// in the value log must be copied, because that file may be unmapped.
func (b *badgerValues) of(item *badger.Item) (value []byte, err error) {
	if b.blobs {
		b.buf, err = item.ValueCopy(b.buf)
		return b.buf, err
	}
	err = item.Value(func(v []byte) error {
		value = v
		return nil
	})
	return value, err
}

func (r *badgerReader) Close() error {
	r.txn.Discard()
	return nil
}

type badgerScanner struct {
	txn    *badger.Txn
	it     *badger.Iterator
	values badgerValues
}

func (s *badgerStore) NewScanner(backward bool) (Scanner, error) { return s.newScanner(backward), nil }

func (s *badgerStore) newScanner(backward bool) *badgerScanner {
	txn := s.db.NewTransaction(false)
	// Prefetching starts a goroutine for each value, and pays only for the value log.
	it := txn.NewIterator(badger.IteratorOptions{Reverse: backward})
	return &badgerScanner{txn, it, badgerValues{blobs: s.blobs}}
}

func (s *badgerScanner) Scan(from []byte, n int, visit func(key, value []byte)) error {
	for s.it.Seek(from); s.it.Valid(); s.it.Next() {
		item := s.it.Item()
		value, err := s.values.of(item)
		if err != nil {
			return err
		}
		visit(item.Key(), value)
		n--
		if n == 0 {
			break
		}
	}
	return nil
}

func (s *badgerScanner) Close() error {
	s.it.Close()
	s.txn.Discard()
	return nil
}

func (s *badgerStore) ListKeys(from []byte, n int, visit func(key []byte)) error {
	scanner := s.newScanner(false)
	it := scanner.it
	for it.Seek(from); n > 0 && it.Valid(); it.Next() {
		visit(it.Item().Key())
		n--
	}
	return scanner.Close()
}
