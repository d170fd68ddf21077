package work

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
	"github.com/siftkv/siftkv/kv"
)

const (
	queuedEntries    = 20_000 // in all queues together
	keysPerQueueStep = 40     // the dataset has this many keys for each push and pop
)

// queues is a work that takes turns among queues, each of which is a key prefix.
// A step pushes one entry, finds the oldest with a new iterator, and deletes it.
// The iterator has to get past the tombstones of all earlier steps.
type queues struct {
	count    int
	snapshot bool // keep one open, so that compactions cannot drop the entries that it sees
}

func (w queues) run(s *session) error {
	return s.withEmptySift(0, func(db *kv.DB) (err error) {
		all := make([]*queue, w.count)
		for i := range all {
			all[i] = &queue{db: db, set: s.Dataset, prefix: fmt.Appendf(nil, "queue%02d/", i), value: make([]byte, s.Dataset.ValueSize)}
		}
		for i := range min(queuedEntries, s.Dataset.Keys) {
			if err := all[i%w.count].push(); err != nil {
				return err
			}
		}
		if err := db.Flush(); err != nil {
			return err
		}
		var snapshot *kv.Snapshot
		if w.snapshot {
			snapshot = db.NewSnapshot()
			defer closing(snapshot, &err)
		}
		turn := 0
		r, err := s.measure(engine.ReadOptions{}, []step{func() (int, error) {
			q := all[turn%w.count]
			turn++
			return 1, errors.Join(q.push(), q.pop())
		}}, s.opsPerRound(s.Dataset.Keys/keysPerQueueStep))
		if err != nil {
			return err
		}
		if w.snapshot {
			for _, q := range all {
				if err := q.checkFirst(snapshot.NewIterator(kv.Prefix(q.prefix)), 0); err != nil {
					return err
				}
			}
		}
		return s.report(engine.ReadOptions{}, r)
	})
}

// queue holds the entries that are numbered from head up to tail.
type queue struct {
	db         *kv.DB
	set        dataset.Set
	prefix     []byte
	head, tail int

	keyBuffer, value []byte
}

// key returns an entry's key, which is valid until the next call.
func (q *queue) key(n int) []byte {
	q.keyBuffer = append(q.keyBuffer[:0], q.prefix...)
	q.keyBuffer = binary.BigEndian.AppendUint64(q.keyBuffer, uint64(n))
	return q.keyBuffer
}

func (q *queue) push() error {
	key := q.key(q.tail)
	q.set.FillValue(q.value, q.tail, key)
	q.tail++
	return q.db.Put(key, q.value)
}

func (q *queue) pop() error {
	if err := q.checkFirst(q.db.NewIterator(kv.Prefix(q.prefix)), q.head); err != nil {
		return err
	}
	key := q.key(q.head)
	q.head++
	return q.db.Delete(key)
}

// checkFirst checks that an iterator starts at entry n, and closes it.
func (q *queue) checkFirst(it *kv.Iterator, n int) (err error) {
	defer closing(it, &err)
	if !it.First() || !bytes.Equal(it.Key(), q.key(n)) {
		return fmt.Errorf("the queue starts at %q, want %q", it.Key(), q.key(n))
	}
	return q.set.Check(n, it.Key(), it.Value())
}
