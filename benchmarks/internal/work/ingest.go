//go:build !released

package work

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
	"github.com/siftkv/siftkv/benchmarks/internal/result"
	"github.com/siftkv/siftkv/kv"
)

// ingests is a work that fills new stores by Ingest and by batches, in turn.
type ingests struct{ sorted bool }

// bulkLoad is a way to make the whole dataset durable, and its times per key.
type bulkLoad struct {
	suffix, title    string
	sync             bool
	load             func(engine.Store) error
	durable, settled []float64
}

func (w ingests) run(s *session) error {
	set, list := s.Dataset, s.lists[shuffled]
	if w.sorted {
		list = set.Sorted
	}
	keys := list()
	batches := func(store engine.Store) error {
		return errors.Join(newBatcher(set, keys.Cursor(0)).write(store, set.Keys), store.(engine.Ingester).Flush())
	}
	ways := []*bulkLoad{
		{title: "Ingest", load: func(store engine.Store) error {
			return store.(engine.Ingester).Ingest(rowsOf(set, keys.Cursor(0).Next))
		}},
		{suffix: "-batches", title: "unsynced batches and Flush", load: batches},
		{suffix: "-synced", title: "synced batches and Flush", sync: true, load: batches},
	}
	err := s.profile(engine.ReadOptions{}, func() error {
		for i := range s.Rounds * len(ways) {
			if err := ways[i%len(ways)].round(s); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	report := func(suffix, title string, rounds []float64) error {
		return s.reportRow(row{suffix, title, "ns"}, engine.ReadOptions{}, result.Result{Value: quantile(rounds, 0.5), Rounds: rounds})
	}
	for _, way := range ways {
		title := s.work.Title + ", " + way.title
		err = errors.Join(err, report(way.suffix, title, way.durable), report(way.suffix+"-settled", title+", compaction included", way.settled))
	}
	return err
}

func (b *bulkLoad) round(s *session) error {
	c := s.configFor(smallCache)
	c.Dir, c.Sync = filepath.Join(s.Dir, "ingest"), b.sync
	keys := float64(s.Dataset.Keys)
	err := s.withStore(c, func(store engine.Store) error {
		start := time.Now()
		if err := b.load(store); err != nil {
			return err
		}
		b.durable = append(b.durable, float64(time.Since(start))/keys)
		if err := store.Settle(); err != nil {
			return err
		}
		b.settled = append(b.settled, float64(time.Since(start))/keys)
		return newModel(s.Dataset).checkAll(store)
	})
	return errors.Join(err, os.RemoveAll(c.Dir))
}

// rowsOf yields as many rows as the set has keys, taking their keys from next.
func rowsOf(set dataset.Set, next func() (key []byte, rank int)) engine.Rows {
	return func(put func(key, value []byte) error) error {
		value := make([]byte, set.ValueSize)
		for range set.Keys {
			key, rank := next()
			set.FillValue(value, rank, key)
			if err := put(key, value); err != nil {
				return err
			}
		}
		return nil
	}
}

// ingestStream ingests rows that are made as they are needed, so that the memory
// that it reports is the store's. Another goroutine writes and reads meanwhile.
func ingestStream(s *session) error {
	s.resetLists() // they would raise the heap size at which Go collects garbage
	set := s.Dataset
	var key []byte
	made := 0
	rows := rowsOf(set, func() ([]byte, int) {
		rank := dataset.Rank(set.Scatter(made))
		made++
		key = set.AppendKey(key[:0], rank)
		return key, rank
	})
	return s.withEmptySift(0, func(db *kv.DB) error {
		other := bystander{db: db, set: set}
		var elapsed time.Duration
		peak, err := peakMemory(func() error {
			stop := repeatInBackground(1, func(int) error { return other.step() })
			start := time.Now()
			err := s.profile(engine.ReadOptions{}, func() error {
				return db.Ingest(func(in *kv.Ingester) error { return rows(in.Put) })
			})
			elapsed = time.Since(start)
			return errors.Join(err, stop())
		})
		if err != nil {
			return err
		}
		if err := errors.Join(checkValue(db, bystanderKey, encodeCount(other.puts)), db.Delete(bystanderKey), checkEntries(db, set, "")); err != nil {
			return err
		}
		return errors.Join(
			s.reportValue(s.mainRow(), float64(elapsed)/float64(set.Keys)),
			s.reportValue(row{"-memory", "Peak memory of that Ingest", "MiB"}, mebibytes(peak)),
			s.reportValue(row{"-max", "A Put and three lookups beside it, longest wait", "µs"}, microseconds(other.longest)),
		)
	})
}

var bystanderKey = []byte("bystander")

// bystander uses a store into which a set is being ingested.
type bystander struct {
	db      *kv.DB
	set     dataset.Set
	puts    uint64
	longest time.Duration
}

// step writes a key and reads it back. It also checks that the rows appear all
// at once: if the first to be made is there, so is the last.
func (b *bystander) step() error {
	time.Sleep(time.Millisecond)
	firstKey := b.set.AppendKey(nil, dataset.Rank(b.set.Scatter(0)))
	lastKey := b.set.AppendKey(nil, dataset.Rank(b.set.Scatter(b.set.Keys-1)))
	b.puts++
	value := encodeCount(b.puts)
	start := time.Now()
	err := errors.Join(b.db.Put(bystanderKey, value), checkValue(b.db, bystanderKey, value))
	first, firstErr := b.db.Has(firstKey)
	last, lastErr := b.db.Has(lastKey)
	b.longest = max(b.longest, time.Since(start))
	if err := errors.Join(err, firstErr, lastErr); err != nil || !first || last {
		return err
	}
	return fmt.Errorf("key %q: ingested, but visible before key %q", firstKey, lastKey)
}

func mebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }
