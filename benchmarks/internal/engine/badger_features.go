package engine

import (
	"errors"
	"time"

	"github.com/dgraph-io/badger/v4"
)

type badgerTx struct{ badgerReader }

func (t *badgerTx) Put(key, value []byte) error { return t.txn.Set(key, value) }

// Transact needs Config.Transactions, without which Badger detects no conflicts.
func (s *badgerStore) Transact(f func(Tx) error) error {
	for {
		err := s.db.Update(func(txn *badger.Txn) error {
			return f(&badgerTx{badgerReader{txn: txn, values: badgerValues{blobs: s.blobs}}})
		})
		if !errors.Is(err, badger.ErrConflict) {
			return err
		}
	}
}

type badgerWithTTL struct {
	*badgerStore
	ttl time.Duration
}

func (s *badgerStore) WithTTL(ttl time.Duration) Store { return badgerWithTTL{s, ttl} }

func (s badgerWithTTL) Put(key, value []byte) error {
	return s.db.Update(func(txn *badger.Txn) error { return txn.SetEntry(badger.NewEntry(key, value).WithTTL(s.ttl)) })
}

func (s badgerWithTTL) Write(keys, values [][]byte) error {
	batch := s.db.NewWriteBatch()
	defer batch.Cancel()
	for i, key := range keys {
		if err := batch.SetEntry(badger.NewEntry(key, values[i]).WithTTL(s.ttl)); err != nil {
			return err
		}
	}
	return batch.Flush()
}
