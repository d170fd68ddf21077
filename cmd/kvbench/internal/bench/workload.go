package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/siftkv/siftkv/kv"
)

const zipfExponent = 1.01 // rand.Zipf needs more than 1

// query is one lookup and its expected answer.
type query struct {
	key []byte
	expectation
	present bool
}

// expectation is what a lookup of a present key, or a scan, should give.
type expectation struct {
	sum     uint64 // the value's hash
	expires int64  // in Unix milliseconds, when it stops being the answer; 0 for never
}

// check compares what a lookup returned with the expected answer.
func (q *query) check(value []byte, err error) error {
	if err != nil && !errors.Is(err, kv.ErrNotFound) {
		return err
	}
	isExpected := (err == nil) == q.present && (!q.present || xxhash.Sum64(value) == q.sum)
	if !isExpected && (q.expires == 0 || time.Now().UnixMilli() < q.expires) {
		return fmt.Errorf("the store gave a wrong answer for key %q", q.key)
	}
	return nil
}

// readFunc appends the answer for a key to dst, as kv.DB.AppendValue does.
type readFunc = func(db *kv.DB, dst, key []byte) ([]byte, error)

// workload is a series of lookups that is the same each time it is started.
type workload struct {
	noun string // names one of the lookups, as in "absent key"
	ops  int64
	read readFunc
	// start returns a function that makes q the next lookup, reusing q's key.
	start func() func(q *query)
}

func (d *dataset) present(ops int64) workload {
	stored, _ := d.keys.counts()
	return workload{"present key", ops, (*kv.DB).AppendValue, func() func(*query) {
		choose := d.chooser(stored, 1)
		return func(q *query) {
			i := choose()
			*q = query{key: d.keys.appendStored(q.key[:0], i), expectation: d.answer(i), present: true}
		}
	}}
}

func (d *dataset) absent(ops int64) workload {
	_, absent := d.keys.counts()
	return workload{"absent key", ops, (*kv.DB).AppendValue, func() func(*query) {
		choose := d.chooser(absent, 2)
		return func(q *query) { *q = query{key: d.keys.appendAbsent(q.key[:0], choose())} }
	}}
}

// chooser returns a source of numbers below n.
func (d *dataset) chooser(n int64, stream uint64) func() int64 {
	random := d.random(stream)
	if d.Distribution != "zipfian" {
		return func() int64 { return random.Int64N(n) }
	}
	zipf := rand.NewZipf(random, zipfExponent, 1, uint64(n-1))
	// The hash scatters the popular keys, which would otherwise share a few blocks.
	return func() int64 { return int64(d.hash(^int64(zipf.Uint64())) % uint64(n)) }
}

func replayed(queries []query) workload {
	return workload{"replayed key", int64(len(queries)), (*kv.DB).AppendValue, func() func(*query) {
		rest := queries
		return func(q *query) {
			*q = rest[0]
			rest = rest[1:]
		}
	}}
}
