package kv

import (
	"time"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/compaction"
)

// Ingest is a bulk load. What f gives the Ingester goes straight to tables, in any order
// and in bounded memory, while other reads and writes go on. If f returns nil, all of it
// appears at once and durably, as one write at that moment. Otherwise none of it does.
// If another Ingest commits meanwhile, this one may have to write its tables twice.
func (db *DB) Ingest(f func(in *Ingester) error) error {
	ingest, err := db.scheduler.NewIngest()
	if err != nil {
		return err
	}
	defer ingest.Close()
	if err := f(&Ingester{ingest}); err != nil {
		return err
	}
	return closedOr(ingest.Commit(db.pipeline.Alone))
}

// Ingester takes the writes of one Ingest, and is safe for concurrent use. A write that gives
// ErrTooLarge is skipped, and the rest can still commit. After any other error, the whole Ingest fails.
type Ingester struct{ ingest *compaction.Ingest }

// Put copies a key and its value. Of several for one key, the last wins.
func (in *Ingester) Put(key, value []byte) error {
	return in.add(&entry.Entry{Kind: entry.Put, Key: key, Value: value})
}

// PutUntil is Put with an expiry, as in DB.PutUntil.
func (in *Ingester) PutUntil(key, value []byte, expires time.Time) error {
	return in.add(putUntil(key, value, expires))
}

// DeleteRange deletes what the store holds in a range just before the ingest appears. It never
// deletes the ingest's own keys, so one Ingest can replace a prefix.
func (in *Ingester) DeleteRange(r Range) error {
	if r.keys().IsEmpty() {
		return nil
	}
	return in.add(r.tombstone())
}

func (in *Ingester) add(e *entry.Entry) error {
	if err := checkSize(e); err != nil {
		return err
	}
	return in.ingest.Add(e)
}
