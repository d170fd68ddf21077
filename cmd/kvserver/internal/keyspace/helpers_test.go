package keyspace

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/internal/fuzzing"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

var (
	must  = fuzzing.Must
	small = Params{Rate: 0.001, Capacity: 500, Expansion: 2, BucketSize: 2, MaxKicks: 20}
)

func options(fsys vfs.FS) Options {
	return Options{Store: kv.Options{FS: fsys, MemtableSize: 256 << 10, Logger: slog.New(slog.DiscardHandler)}, MaxFilterBytes: 64 << 20, RowCacheSize: 320 << 10}
}

func open(t testing.TB, fsys vfs.FS) *Space {
	t.Helper()
	s, err := Open("store", options(fsys))
	must(t, err)
	return s
}

// update runs f in a Tx, and returns once that is acknowledged.
func update(t testing.TB, s *Space, f func(*Tx)) {
	t.Helper()
	tx := s.NewTx()
	must(t, tx.Write())
	f(tx)
	must(t, tx.End())
}

func item(i int) uint64 { return filter.HashString(fmt.Sprint("item", i)) }

// add adds the items from first up to end, to a filter that it may have to make.
func add(t testing.TB, tx *Tx, name string, kind Kind, first, end int) *Filter {
	t.Helper()
	f, err := tx.Filter([]byte(name), kind)
	if f == nil && err == nil {
		f, err = tx.Create([]byte(name), kind, small)
	}
	for i := first; i < end && err == nil; i++ {
		_, err = tx.Add(f, item(i))
	}
	must(t, err)
	return f
}

func (f *Filter) has(hash uint64) bool {
	return f.Bloom != nil && f.Bloom.MayContainHash(hash) || f.Cuckoo != nil && f.Cuckoo.MayContainHash(hash)
}

func mustHold(t testing.TB, f *Filter, first, end int) {
	t.Helper()
	for i := first; i < end; i++ {
		if f == nil || !f.has(item(i)) {
			t.Fatalf("item %d of %d to %d is lost", i, first, end)
		}
	}
}

type chunk struct {
	iter int64
	data []byte
}

func dump(t testing.TB, tx *Tx, f *Filter) (chunks []chunk) {
	t.Helper()
	for iter := int64(0); ; {
		next, data, err := tx.Dump(f, iter)
		if must(t, err); next == 0 {
			return chunks
		}
		chunks, iter = append(chunks, chunk{next, data}), next
	}
}

func load(tx *Tx, name string, kind Kind, c chunk) error {
	if c.iter == 1 {
		return tx.BeginLoad([]byte(name), kind, c.data)
	}
	return tx.LoadChunk([]byte(name), c.iter, c.data)
}

// awaitBackground returns once the background goroutine has made enough passes to
// finish all queued work.
func awaitBackground(s *Space) {
	for range 5 {
		s.wake <- struct{}{}
	}
}

func allKeys(t testing.TB, tx *Tx) map[string]Entry {
	keys := map[string]Entry{}
	must(t, tx.Walk(kv.Range{}, func(key []byte, e Entry) bool {
		keys[string(key)] = e
		return true
	}))
	return keys
}

// records counts the stored keys with a prefix.
func records(t testing.TB, s *Space, prefix string) (n int) {
	t.Helper()
	it := s.db.NewIterator(kv.Prefix([]byte(prefix)))
	for it.Next() {
		n++
	}
	must(t, it.Close())
	return n
}
