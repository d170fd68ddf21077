package work

import (
	"bytes"
	"fmt"
	"os"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/kv"
)

// The works in the files sift_*.go call Sift directly. Those of the group "limits"
// use only its released API, so that they can be built against a release.

// withEmptySift calls f with a new, unsynced store, and removes the store
// afterwards. A memtableSize of 0 means the default.
func (s *session) withEmptySift(memtableSize int64, f func(*kv.DB) error) error {
	return s.withEmptySiftIn(memtableSize, func(db *kv.DB, _ string) error { return f(db) })
}

// withEmptySiftIn also tells f the store's directory.
func (s *session) withEmptySiftIn(memtableSize int64, f func(db *kv.DB, dir string) error) (err error) {
	dir, err := os.MkdirTemp(s.Dir, "sift-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // the job's caller removes whatever is left
	db, err := kv.Open(dir, &kv.Options{NoSync: true, MemtableSize: memtableSize, CacheSize: mixedCacheSize})
	if err != nil {
		return err
	}
	defer closing(db, &err)
	return f(db, dir)
}

// eachEntry calls f with the entries of a set in order, with a prefix before
// each key. The key and the value are valid until f returns.
func eachEntry(set dataset.Set, prefix string, f func(key, value []byte) error) error {
	key := []byte(prefix)
	value := make([]byte, set.ValueSize)
	for i := range set.Keys {
		key = set.AppendKey(key[:len(prefix)], dataset.Rank(i))
		set.FillValue(value, dataset.Rank(i), key[len(prefix):])
		if err := f(key, value); err != nil {
			return err
		}
	}
	return nil
}

// checkEntries checks that the keys with the prefix are exactly those of eachEntry, with their values.
func checkEntries(db *kv.DB, set dataset.Set, prefix string) (err error) {
	it := db.NewIterator(kv.Prefix([]byte(prefix)))
	defer closing(it, &err)
	err = eachEntry(set, prefix, func(key, value []byte) error {
		if !it.Next() || !bytes.Equal(it.Key(), key) || !bytes.Equal(it.Value(), value) {
			return fmt.Errorf("key %q: missing, or has the wrong value", key)
		}
		return nil
	})
	if err == nil && it.Next() {
		return fmt.Errorf("key %q: found, but never stored", it.Key())
	}
	return err
}

// checkValue checks the value of one key.
func checkValue(db *kv.DB, key, want []byte) error {
	got, err := db.Get(key)
	if err == nil && !bytes.Equal(got, want) {
		return fmt.Errorf("key %q: got %x, want %x", key, got, want)
	}
	return err
}
