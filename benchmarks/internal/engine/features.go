package engine

import "time"

// Transactor is a Store with optimistic transactions.
type Transactor interface {
	// Transact commits what f does, and runs f again after a conflict.
	Transact(f func(Tx) error) error
}

// Tx is a transaction. A value that Find returns is valid until the next call.
// The arguments of Put must not change until the transaction ends.
type Tx interface {
	Find(key []byte) ([]byte, error)
	Put(key, value []byte) error
}

// Expirer is a Store whose keys can expire.
type Expirer interface {
	// WithTTL returns the same store, with a Put and a Write that give each key that long to live.
	WithTTL(ttl time.Duration) Store
}

// RangeDeleter is a Store with range tombstones.
type RangeDeleter interface {
	// DeleteRange deletes the keys from start up to, but not including, end.
	DeleteRange(start, end []byte) error
}

// TombstoneCounter is a RangeDeleter that knows how many flushed range tombstones it still keeps.
type TombstoneCounter interface {
	RangeTombstones() int64
}

// Rows passes entries to put, which must not keep them.
type Rows func(put func(key, value []byte) error) error

// Ingester is a Store that can add entries without its log.
type Ingester interface {
	// Ingest adds the rows atomically and durably. Only Sift takes them unsorted.
	Ingest(Rows) error
	// Flush makes earlier writes durable in tables.
	Flush() error
}
