package kv

import (
	"errors"

	"github.com/siftkv/siftkv/internal/filepool"
	"github.com/siftkv/siftkv/internal/levels"
)

// So many blocks are asked for at once, which keeps a device busy without
// pushing them out of the page cache before they are read.
const prefetchKeys = 256

var errPrefetching = errors.New("the block is on its way")

// GetMany returns the values of the keys at one point in time, with nil for an
// absent key. It tells the system of every block that it will need before it
// reads any, so that the device fetches them together.
func (db *DB) GetMany(keys [][]byte) ([][]byte, error) { return db.getMany(nil, keys) }

func (db *DB) getMany(s *Snapshot, keys [][]byte) ([][]byte, error) {
	v, seq, err := db.pinAt(s)
	if err != nil {
		return nil, err
	}
	defer v.Unref()
	values, counters := make([][]byte, len(keys)), db.counters.local()

	type waiting struct {
		lookup
		index int
	}
	// advance takes a lookup as far as it goes, and reports whether it must wait.
	advance := func(w *waiting) bool {
		value, result := w.search(v, []byte{}, keys[w.index])
		switch {
		case result == nil:
			values[w.index] = value
		case errors.Is(result, errPrefetching):
			return true
		case !errors.Is(result, ErrNotFound):
			err = result
		}
		return false
	}
	var queue []waiting
	for i := 0; i < len(keys) && err == nil; i++ {
		w := waiting{index: i}
		db.prepare(&w.lookup, keys[i], counters)
		w.Seq, w.prefetch = seq, len(keys) > 1
		if advance(&w) {
			w.prefetch, w.resumed = false, true
			queue = append(queue, w)
		}
		if len(queue) == prefetchKeys || i == len(keys)-1 {
			for j := 0; j < len(queue) && err == nil; j++ {
				advance(&queue[j])
			}
			queue = queue[:0]
		}
	}
	if err != nil {
		return nil, closedOr(err)
	}
	return values, nil
}

// prefetch returns errPrefetching if the key's block is not in the cache.
func prefetch(t *levels.Table, key []byte) error {
	started, err := t.Prefetch(key)
	if started {
		return errPrefetching
	}
	return err
}

// closedOr explains an error from a pinned view, whose files only Close retires.
func closedOr(err error) error {
	if errors.Is(err, filepool.ErrRetired) {
		return ErrClosed
	}
	return err
}
