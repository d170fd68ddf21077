package engine

import (
	"path/filepath"

	"go.etcd.io/bbolt"
)

var boltBucket = []byte("data")

type boltStore struct{ *bbolt.DB }

func openBolt(c Config) (Store, error) {
	db, err := bbolt.Open(filepath.Join(c.Dir, "bbolt.db"), 0o600, &bbolt.Options{
		FreelistType:    bbolt.FreelistMapType,
		InitialMmapSize: 32 << 30, // address space only; avoids remapping during the load
		NoGrowSync:      true,     // also keeps the file from growing ahead of its contents
		NoStatistics:    true,
		NoSync:          !c.Sync,
	})
	if err != nil {
		return nil, err
	}
	return boltStore{db}, nil
}

func (s boltStore) Put(key, value []byte) error { return s.Write([][]byte{key}, [][]byte{value}) }

func (s boltStore) Write(keys, values [][]byte) error {
	return s.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(boltBucket)
		if err != nil {
			return err
		}
		bucket.FillPercent = 1
		for i, key := range keys {
			if err := bucket.Put(key, values[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s boltStore) Settle() error { return s.Sync() }

// boltReader reuses one transaction, which is also bbolt's snapshot, and one
// cursor, whose Seek allocates less than Bucket.Get.
type boltReader struct {
	tx       *bbolt.Tx
	cursor   *bbolt.Cursor
	backward bool
}

func (s boltStore) begin(backward bool) (*boltReader, error) {
	tx, err := s.Begin(false)
	if err != nil {
		return nil, err
	}
	return &boltReader{tx, tx.Bucket(boltBucket).Cursor(), backward}, nil
}

func (s boltStore) NewReader(ReadOptions) (Reader, error) { return s.begin(false) }

func (s boltStore) NewScanner(backward bool) (Scanner, error) { return s.begin(backward) }

func (r *boltReader) Find(key []byte) ([]byte, error) {
	if found, value := r.cursor.Seek(key); string(found) == string(key) {
		return value, nil
	}
	return nil, nil
}

func (r *boltReader) Scan(from []byte, n int, visit func(key, value []byte)) error {
	key, value := r.cursor.Seek(from)
	step := r.cursor.Next
	if r.backward {
		step = r.cursor.Prev
		if key == nil {
			key, value = r.cursor.Last()
		} else {
			key, value = step()
		}
	}
	for ; key != nil; key, value = step() {
		visit(key, value)
		n--
		if n == 0 {
			break
		}
	}
	return nil
}

func (r *boltReader) Close() error { return r.tx.Rollback() }
