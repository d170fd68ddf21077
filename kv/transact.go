package kv

import (
	"errors"
	"time"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/commit"
)

const (
	// The first turn lasts this much longer than twice the first run of f. Each turn that
	// runs out is followed by one twice as long.
	firstLease = 10 * time.Millisecond
	maxLeases  = 8
	// After this many turns in which f lost over keys that it had not touched before, it gets all keys.
	maxMisses = 3
)

// Transact runs f in a transaction, and commits that if f returns nil. After a conflict it runs
// f again, so f should have no other effects. It must not call Commit or Close.
//
// To run f again, Transact waits its turn for the keys that f touched, and other writes to them
// wait for f. So even under heavy contention every caller finishes. A turn is limited in time,
// so an f that keeps spoiling its own reads, through the DB, gets ErrConflict after a few seconds.
func (db *DB) Transact(f func(tx *Tx) error) error {
	start := time.Now()
	tx, lost, err := db.attempt(f, nil, 0)
	lease := firstLease + 2*time.Since(start)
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
		tx, lost, err = db.attempt(f, lock, lease)
		if tx.outlastedTurn {
			leases, lease = leases+1, 2*lease
		} else {
			misses++
		}
	}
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
