//go:build !released

package work

import (
	"errors"
	"fmt"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/kv"
)

const (
	seenLifetimes = 10 // the run lasts for this many TTLs
	seenSamples   = 40
)

// seenSet inserts the dataset at a constant rate, with a TTL. Disk and heap rise and fall
// with each flush, so it reports their peaks in the second quarter of the run and in the last.
func seenSet(s *session) error {
	s.resetLists()
	set := s.Dataset
	length := 5 * s.probeTime()
	baseline := liveHeap()
	return s.withEmptySiftIn(s.scaledMemtableSize(), func(db *kv.DB, dir string) error {
		seen := seenKeys{db: db, set: set, start: time.Now(), interval: length / time.Duration(set.Keys), ttl: length / seenLifetimes, value: make([]byte, set.ValueSize)}
		var disk, heap [4]int64 // by quarter
		for sample := range seenSamples {
			if err := seen.insertUpTo(set.Keys * (sample + 1) / seenSamples); err != nil {
				return err
			}
			size, err := directorySize(dir)
			if err != nil {
				return err
			}
			quarter := 4 * sample / seenSamples
			disk[quarter] = max(disk[quarter], size)
			heap[quarter] = max(heap[quarter], liveHeap()-baseline-db.Stats().CacheBytes)
		}
		title := s.work.Title
		return errors.Join(
			s.reportValue(row{"", title + ": disk at the middle", "MiB"}, mebibytes(disk[1])),
			s.reportValue(row{"-end", title + ": disk at the end", "MiB"}, mebibytes(disk[3])),
			s.reportValue(row{"-heap", title + ": heap at the middle", "MiB"}, mebibytes(heap[1])),
			s.reportValue(row{"-heap-end", title + ": heap at the end", "MiB"}, mebibytes(heap[3])),
			s.reportValue(row{"-time", title + ": length of the run", "% of the plan"}, 100*float64(time.Since(seen.start))/float64(length)),
		)
	})
}

// seenKeys inserts keys on a schedule, from which each key's expiry follows.
type seenKeys struct {
	db            *kv.DB
	set           dataset.Set
	start         time.Time
	interval, ttl time.Duration
	inserted      int
	key, value    []byte // buffers
}

func (k *seenKeys) due(i int) time.Time { return k.start.Add(time.Duration(i) * k.interval) }

// selectKey puts the i-th key to be inserted in k.key, and returns its rank.
func (k *seenKeys) selectKey(i int) int {
	rank := dataset.Rank(k.set.Scatter(i))
	k.key = k.set.AppendKey(k.key[:0], rank)
	return rank
}

func (k *seenKeys) insertUpTo(end int) error {
	live := k.set.Keys / seenLifetimes
	for ; k.inserted < end; k.inserted++ {
		i := k.inserted
		time.Sleep(time.Until(k.due(i)))
		rank := k.selectKey(i)
		k.set.FillValue(k.value, rank, k.key)
		if err := k.db.PutUntil(k.key, k.value, k.due(i).Add(k.ttl)); err != nil {
			return err
		}
		// About half of the keys that are tested have expired.
		if err := k.check(max(0, i-rank/2%(2*live))); err != nil {
			return err
		}
	}
	return nil
}

// check tests for the i-th key. Within a millisecond of its expiry, either answer is right.
func (k *seenKeys) check(i int) error {
	k.selectKey(i)
	expires := k.due(i).Add(k.ttl).Round(0) // by the wall clock, as in the store
	before := time.Until(expires)
	found, err := k.db.Has(k.key)
	after := time.Until(expires)
	if err == nil && (found && before < -time.Millisecond || !found && after > time.Millisecond) {
		return fmt.Errorf("key %q: Has is wrongly %t, with %v to live", k.key, found, after)
	}
	return err
}
