package work

import (
	"errors"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/kv"
)

const (
	logPrefix       = "log/"
	logBatchEntries = 100
	// The memtable is sized to give this many flushes, so that the write
	// amplification does not depend on the size of the dataset.
	logFlushes      = 64
	minMemtableSize = 16 << 10
)

func (s *session) scaledMemtableSize() int64 {
	return min(max(s.Dataset.Bytes()/logFlushes, minMemtableSize), 1<<30)
}

// ascendingWithHead writes the dataset in order, as a log would. Each batch
// also updates a "head" key, which makes the key range of every flush overlap
// all earlier ones. It then measures what Compact of a single key rewrites.
func ascendingWithHead(s *session) error {
	set := s.Dataset
	return s.withEmptySift(s.scaledMemtableSize(), func(db *kv.DB) error {
		head := []byte("head")
		var batch kv.Batch
		written := 0
		err := eachEntry(set, logPrefix, func(key, value []byte) error {
			batch.Put(key, value)
			written++
			if batch.Len() < logBatchEntries && written < set.Keys {
				return nil
			}
			batch.Put(head, encodeCount(uint64(written)))
			if written == set.Keys {
				return nil // the last batch is for later
			}
			defer batch.Reset()
			return db.Write(&batch)
		})
		if err := errors.Join(err, db.Flush(), db.Settle()); err != nil {
			return err
		}
		loaded := db.Stats()

		// As in a running program, the memtable has a batch when Compact is called.
		if err := db.Write(&batch); err != nil {
			return err
		}
		middle := set.AppendKey([]byte(logPrefix), dataset.Rank(set.Keys/2))
		if err := db.Compact(kv.Prefix(middle)); err != nil {
			return err
		}
		rewritten := db.Stats().CompactionBytes - loaded.CompactionBytes

		if err := errors.Join(checkEntries(db, set, logPrefix), checkValue(db, head, encodeCount(uint64(set.Keys)))); err != nil {
			return err
		}
		return errors.Join(
			s.reportValue(s.mainRow(), loaded.WriteAmplification),
			s.reportValue(row{"-compact", "Rewritten by Compact of one key", "% of the store"}, 100*float64(rewritten)/float64(loaded.TableBytes)),
		)
	})
}
