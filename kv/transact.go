package kv

import (
	"errors"
	"time"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/commit"
)

const (
	// A turn lasts twice as long as the first run of f, and this much more. After a turn that
	// runs out, this part doubles.
	firstLease = 10 * time.Millisecond
	maxLeases  = 8
	// After this many retries that conflict on keys which were not locked, Transact locks every key.
	maxMisses = 3
)

// Transact runs f in a transaction, and commits that if f returns nil. After a conflict it runs
// f again, so f should have no other effects. It must not call Commit or Close.
//
// To run f again, Transact waits its turn for the keys that f touched and the ranges that its
// iterators crossed, and other writes to those wait for f. So even under heavy contention every
// caller finishes. A turn is limited in time, so an f that keeps spoiling its own reads, through
// the DB, gets ErrConflict after about 3 seconds plus 20 times its own run time.
func (db *DB) Transact(f func(tx *Tx) error) error {
	start := time.Now()
	tx, lost, err := db.attempt(f, nil, 0)
	runTime := time.Since(start)
	var keys [][]byte
	var ranges []entry.Range
	for leases, misses := 0, 0; lost && leases < maxLeases; {
		b := tx.forCommit()
		moreKeys, moreRanges := b.Touched()
		keys, ranges = append(keys, moreKeys...), append(ranges, moreRanges...)
		if misses >= maxMisses {
			ranges = []entry.Range{{}}
		}
		lock := db.pipeline.Lock(append([][]byte{}, keys...), ranges)
		tx, lost, err = db.attempt(f, lock, 2*runTime+firstLease<<leases)
		if tx.outlastedTurn {
			leases++
		} else {
			misses++
		}
	}
	tx.recycle() // only the last, as the keys above point into the others
	return err
}

// attempt runs f once and commits. It reports whether the commit, and not f, met a conflict.
// It holds any lock for as long as the lease while f runs, and then through the commit.
func (db *DB) attempt(f func(*Tx) error, lock *commit.KeyLock, lease time.Duration) (tx *Tx, lost bool, err error) {
	tx = db.Begin()
	defer tx.snapshot.release()
	if lock == nil {
		err = f(tx)
	} else {
		defer db.pipeline.Unlock(lock)
		timer := time.AfterFunc(lease, func() { db.pipeline.Unlock(lock) })
		err = f(tx)
		tx.outlastedTurn = !timer.Stop()
	}
	if err != nil {
		return tx, false, err
	}
	err = tx.commit(lock)
	return tx, errors.Is(err, ErrConflict), err
}
