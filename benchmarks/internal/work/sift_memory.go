package work

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/kv"
)

const (
	hugeBatchBytes = 400 << 20
	hugeValueBytes = 200 << 20
	hugeValues     = 5
	// With fewer keys than this, the huge writes shrink in proportion, so that a trial stays quick.
	fullSizeKeys = 2_000_000
)

// smallStoreHeap reports the heap of an open store to which 200 KB have been written.
func smallStoreHeap(s *session) error {
	set := dataset.Set{Shape: dataset.Counter, Keys: 2000, ValueSize: 84} // and 16 bytes of key
	before := liveHeap()
	return s.withEmptySift(0, func(db *kv.DB) error {
		if err := errors.Join(eachEntry(set, "", db.Put), checkEntries(db, set, "")); err != nil {
			return err
		}
		return s.reportValue(s.mainRow(), float64(liveHeap()-before)/1024)
	})
}

func (s *session) scaled(bytes int) int {
	return bytes * min(s.Dataset.Keys, fullSizeKeys) / fullSizeKeys
}

// hugeBatch writes one batch of entries like the dataset's.
func hugeBatch(s *session) error {
	size := s.scaled(hugeBatchBytes)
	set := s.Dataset
	set.Keys = max(1, size/(set.KeySize()+set.ValueSize))
	var batch kv.Batch
	err := eachEntry(set, "", func(key, value []byte) error {
		batch.Put(key, value)
		return nil
	})
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(&batch) // or the store could reuse the caller's copy
	return s.reportPeakMemory("a batch", size, set, func(db *kv.DB) error { return db.Write(&batch) })
}

// hugePuts writes a few huge values, one after another.
func hugePuts(s *session) error {
	set := dataset.Set{Shape: dataset.Counter, Keys: hugeValues, ValueSize: s.scaled(hugeValueBytes)}
	value := make([]byte, set.ValueSize)
	set.FillValue(value, 0, nil) // makes the pages resident before the measurement
	defer runtime.KeepAlive(value)
	return s.reportPeakMemory("Puts", set.ValueSize, set, func(db *kv.DB) error {
		for i := range set.Keys {
			key := set.AppendKey(nil, dataset.Rank(i))
			set.FillValue(value, dataset.Rank(i), key)
			if err := db.Put(key, value); err != nil {
				return err
			}
		}
		return nil
	})
}

// reportPeakMemory reports the memory that it takes to write set and flush it,
// as a multiple of size. The caller's copy exists already, so it does not count.
func (s *session) reportPeakMemory(what string, size int, set dataset.Set, write func(*kv.DB) error) error {
	s.resetLists() // they would raise the heap size at which Go collects garbage
	return s.withEmptySift(0, func(db *kv.DB) error {
		peak, err := peakMemory(func() error { return errors.Join(write(db), db.Flush(), db.Settle()) })
		if err != nil {
			return err
		}
		if err := checkEntries(db, set, ""); err != nil {
			return err
		}
		sized := s.mainRow()
		sized.title = fmt.Sprintf("Peak memory of %s of %.3g MiB", what, float64(size)/(1<<20))
		return s.reportValue(sized, float64(peak)/float64(size))
	})
}
