package engine

import (
	"runtime"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4"
)

type badgerStore struct {
	db   *badger.DB
	opts badger.Options
}

func openBadger(c Config) (Store, error) {
	opts := badger.DefaultOptions(c.Dir).
		WithBlockCacheSize(c.CacheSize).
		WithBloomFalsePositive(0.001). // what its formula turns into 10 bits a key
		WithDetectConflicts(false).
		WithLoggingLevel(badger.ERROR).
		WithMemTableSize(MemtableSize).
		WithMetricsEnabled(false).
		WithNumCompactors(max(2, runtime.NumCPU())).
		WithSyncWrites(c.Sync)
	db, err := badger.Open(opts)
	if err != nil {
		return nil, err
	}
	return &badgerStore{db, opts}, nil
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
		if err := s.db.Close(); err != nil {
			return err
		}
		db, err := badger.Open(s.opts)
		if err != nil {
			return err
		}
		if s.db = db; !s.wantsCompaction() {
			return nil
		}
	}
}

func (s *badgerStore) wantsCompaction() bool {
	return slices.ContainsFunc(s.db.Levels(), func(l badger.LevelInfo) bool { return l.Adjusted >= 1 })
}

func (s *badgerStore) Close() error { return s.db.Close() }

// badgerReader reuses one transaction, which is also Badger's snapshot.
type badgerReader struct {
	db    *badger.DB
	txn   *badger.Txn
	fresh bool
}

func (s *badgerStore) NewReader(o ReadOptions) (Reader, error) {
	return &badgerReader{s.db, s.db.NewTransaction(false), o.Fresh}, nil
}

func (r *badgerReader) Find(key []byte) ([]byte, error) {
	if r.fresh {
		r.txn.Discard()
		r.txn = r.db.NewTransaction(false)
	}
	item, err := r.txn.Get(key)
	if err != nil {
		return nil, unless(err, badger.ErrKeyNotFound)
	}
	return badgerValue(item)
}

// badgerValue borrows a value. That is safe for those kept in the tree, as all
// below the default ValueThreshold are: the item owns their memory.
func badgerValue(item *badger.Item) (value []byte, err error) {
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
	txn *badger.Txn
	it  *badger.Iterator
}

func (s *badgerStore) NewScanner(backward bool) (Scanner, error) {
	txn := s.db.NewTransaction(false)
	// Prefetching starts a goroutine for each value, and pays only for the value log.
	return badgerScanner{txn, txn.NewIterator(badger.IteratorOptions{Reverse: backward})}, nil
}

func (s badgerScanner) Scan(from []byte, n int, visit func(key, value []byte)) error {
	for s.it.Seek(from); s.it.Valid(); s.it.Next() {
		item := s.it.Item()
		value, err := badgerValue(item)
		if err != nil {
			return err
		}
		visit(item.Key(), value)
		if n--; n == 0 {
			break
		}
	}
	return nil
}

func (s badgerScanner) Close() error {
	s.it.Close()
	s.txn.Discard()
	return nil
}
