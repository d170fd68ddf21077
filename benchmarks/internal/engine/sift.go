package engine

import (
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

type siftStore struct {
	*kv.DB
	batch kv.Batch
}

// siftWith returns a function that opens Sift with the shared settings added to base.
func siftWith(base kv.Options) func(Config) (Store, error) {
	return func(c Config) (Store, error) {
		opts := base
		opts.Filter = filterblock.Bloom(bitsPerKey)
		if c.Ribbon {
			opts.Filter = filterblock.Ribbon(bitsPerKey)
		}
		opts.MemtableSize = MemtableSize
		opts.CacheSize = c.CacheSize
		opts.NoSync = !c.Sync
		db, err := kv.Open(c.Dir, &opts)
		if err != nil {
			return nil, err
		}
		return &siftStore{DB: db}, nil
	}
}

func (s *siftStore) Write(keys, values [][]byte) error {
	s.batch.Reset()
	for i, key := range keys {
		s.batch.Put(key, values[i])
	}
	return s.DB.Write(&s.batch)
}

func (s *siftStore) Settle() error {
	if err := s.Flush(); err != nil {
		return err
	}
	return s.DB.Settle()
}

func (s *siftStore) Counts() (Counts, error) {
	stats := s.Stats()
	return Counts{
		FalsePositives: stats.FalsePositives,
		FilterBytes:    stats.FilterBytes,
		IndexBytes:     stats.IndexBytes,
		CacheBytes:     stats.CacheBytes,
	}, nil
}

// siftView is what a store and a snapshot have in common.
type siftView interface {
	AppendValue(dst, key []byte) ([]byte, error)
	Get(key []byte) ([]byte, error)
	Has(key []byte) (bool, error)
	GetMany(keys [][]byte) ([][]byte, error)
}

type siftReader struct {
	siftView
	buf []byte
}

func (s *siftStore) NewReader(o ReadOptions) (Reader, error) {
	if o.Snapshot {
		return &siftReader{siftView: s.NewSnapshot()}, nil
	}
	return &siftReader{siftView: s.DB}, nil
}

func (r *siftReader) Find(key []byte) ([]byte, error) {
	value, err := r.AppendValue(r.buf[:0], key)
	if err != nil {
		return nil, ignoreNotFound(err, kv.ErrNotFound)
	}
	if cap(value) > cap(r.buf) {
		r.buf = value
	}
	return value, nil
}

func (r *siftReader) Get(key []byte) ([]byte, error) {
	value, err := r.siftView.Get(key)
	return value, ignoreNotFound(err, kv.ErrNotFound)
}

func (r *siftReader) Close() error {
	if snapshot, ok := r.siftView.(*kv.Snapshot); ok {
		return snapshot.Close()
	}
	return nil
}

type siftScanner struct {
	*kv.Iterator
	backward bool
}

func (s *siftStore) NewScanner(backward bool) (Scanner, error) {
	return siftScanner{s.NewIterator(kv.Range{}), backward}, nil
}

func (s siftScanner) Scan(from []byte, n int, visit func(key, value []byte)) error {
	seek, step := s.SeekGE, s.Next
	if s.backward {
		seek = s.SeekLT
		step = s.Prev
	}
	for ok := seek(from); ok; ok = n > 0 && step() {
		visit(s.Key(), s.Value())
		n--
	}
	return s.Err()
}

func (s *siftStore) ListKeys(from []byte, n int, visit func(key []byte)) error {
	it := s.NewIterator(kv.Range{})
	for ok := it.SeekGE(from); ok; ok = n > 0 && it.Next() {
		visit(it.Key())
		n--
	}
	return it.Close()
}
