//go:build !released

package engine

import (
	"time"

	"github.com/siftkv/siftkv/kv"
)

type siftTx struct {
	*kv.Tx
	reader siftReader
}

func (t *siftTx) Find(key []byte) ([]byte, error) { return t.reader.Find(key) }

func (s *siftStore) Transact(f func(Tx) error) error {
	return s.DB.Transact(func(tx *kv.Tx) error { return f(&siftTx{tx, siftReader{siftView: tx}}) })
}

type siftWithTTL struct {
	*siftStore
	ttl time.Duration
}

func (s *siftStore) WithTTL(ttl time.Duration) Store { return siftWithTTL{s, ttl} }

func (s siftWithTTL) Put(key, value []byte) error {
	return s.PutUntil(key, value, time.Now().Add(s.ttl))
}

func (s siftWithTTL) Write(keys, values [][]byte) error {
	s.batch.Reset()
	for i, key := range keys {
		s.batch.PutUntil(key, values[i], time.Now().Add(s.ttl))
	}
	return s.DB.Write(&s.batch)
}

func (s *siftStore) DeleteRange(start, end []byte) error {
	return s.DB.DeleteRange(kv.Range{Start: start, End: end})
}

func (s *siftStore) RangeTombstones() int64 { return s.Stats().RangeTombstones }

func (s *siftStore) Ingest(rows Rows) error {
	return s.DB.Ingest(func(in *kv.Ingester) error { return rows(in.Put) })
}
