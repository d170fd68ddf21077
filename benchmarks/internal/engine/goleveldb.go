package engine

import (
	"time"

	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/filter"
	"github.com/syndtr/goleveldb/leveldb/iterator"
	"github.com/syndtr/goleveldb/leveldb/opt"
)

type levelStore struct {
	db    *leveldb.DB
	opts  *opt.Options
	write *opt.WriteOptions
	batch leveldb.Batch
}

func openLevelDB(c Config) (Store, error) {
	opts := &opt.Options{
		BlockCacheCapacity:  int(c.CacheSize + c.IndexSize),
		CompactionTableSize: 8 << 20,
		// Compactions triggered by reads would empty the cache in mid-measurement.
		DisableSeeksCompaction: true,
		Filter:                 filter.NewBloomFilter(bitsPerKey),
		OpenFilesCacheCapacity: maxOpenFiles,
		WriteBuffer:            MemtableSize,
	}
	db, err := leveldb.OpenFile(c.Dir, opts)
	if err != nil {
		return nil, err
	}
	return &levelStore{db: db, opts: opts, write: &opt.WriteOptions{Sync: c.Sync}}, nil
}

func (s *levelStore) Put(key, value []byte) error { return s.db.Put(key, value, s.write) }

func (s *levelStore) Write(keys, values [][]byte) error {
	s.batch.Reset()
	for i, key := range keys {
		s.batch.Put(key, values[i])
	}
	return s.db.Write(&s.batch, s.write)
}

func (s *levelStore) Settle() error {
	// There is no Flush, but opening a transaction does one.
	txn, err := s.db.OpenTransaction()
	if err != nil {
		return err
	}
	txn.Discard()
	for {
		if wants, err := s.wantsCompaction(); err != nil || !wants {
			return err
		}
		time.Sleep(settlePoll)
	}
}

func (s *levelStore) wantsCompaction() (bool, error) {
	var stats leveldb.DBStats
	if err := s.db.Stats(&stats); err != nil {
		return false, err
	}
	for level, size := range stats.LevelSizes {
		if level == 0 && stats.LevelTablesCounts[0] >= s.opts.GetCompactionL0Trigger() ||
			level > 0 && size >= s.opts.GetCompactionTotalSize(level) {
			return true, nil
		}
	}
	return false, nil
}

func (s *levelStore) Close() error { return s.db.Close() }

// levelView is what a store and a snapshot have in common.
type levelView interface {
	Get(key []byte, o *opt.ReadOptions) ([]byte, error)
	Has(key []byte, o *opt.ReadOptions) (bool, error)
}

type levelReader struct{ view levelView }

func (s *levelStore) NewReader(o ReadOptions) (Reader, error) {
	if o.Snapshot {
		snapshot, err := s.db.GetSnapshot()
		return levelReader{snapshot}, err
	}
	return levelReader{s.db}, nil
}

func (r levelReader) Find(key []byte) ([]byte, error) { return r.Get(key) }

func (r levelReader) Get(key []byte) ([]byte, error) {
	value, err := r.view.Get(key, nil)
	if err != nil {
		return nil, ignoreNotFound(err, leveldb.ErrNotFound)
	}
	return value, nil
}

func (r levelReader) Has(key []byte) (bool, error) { return r.view.Has(key, nil) }

func (r levelReader) Close() error {
	if snapshot, ok := r.view.(*leveldb.Snapshot); ok {
		snapshot.Release()
	}
	return nil
}

type levelScanner struct {
	it       iterator.Iterator
	backward bool
}

func (s *levelStore) NewScanner(backward bool) (Scanner, error) {
	return levelScanner{s.db.NewIterator(nil, nil), backward}, nil
}

func (s levelScanner) Scan(from []byte, n int, visit func(key, value []byte)) error {
	ok, step := s.it.Seek(from), s.it.Next
	if s.backward {
		ok = s.it.Prev()
		step = s.it.Prev
	}
	for ; ok; ok = n > 0 && step() {
		visit(s.it.Key(), s.it.Value())
		n--
	}
	return s.it.Error()
}

func (s levelScanner) Close() error {
	s.it.Release()
	return nil
}

// ListKeys is a scan, because goleveldb always reads a value with its key.
func (s *levelStore) ListKeys(from []byte, n int, visit func(key []byte)) error {
	it := s.db.NewIterator(nil, nil)
	defer it.Release()
	return levelScanner{it: it}.Scan(from, n, func(key, _ []byte) { visit(key) })
}
