package bench

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/vfs"
)

// firstKeys returns the smallest key of each table in dir.
func firstKeys(dir string) ([][]byte, error) {
	names, err := vfs.OS.List(dir)
	if err != nil {
		return nil, err
	}
	var keys [][]byte
	for _, name := range names {
		if filepath.Ext(name) != ".sst" {
			continue
		}
		path := filepath.Join(dir, name)
		file, err := vfs.OS.Open(path)
		if err != nil {
			return nil, err
		}
		table, err := sstable.Open(file, path, nil)
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		keys = append(keys, table.Smallest)
	}
	return keys, nil
}

// preload brings every index and filter into memory, so that each read after it
// is of a data block. Seeks load the indexes, and read the same few blocks
// whether filters are off or on. Lookups of the same keys then load the filters
// and need no other block, so both sides start with the same cache. (One too
// small for those blocks starts full on both.)
func preload(ctx context.Context, db *kv.DB, keys [][]byte) error {
	for _, key := range keys {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		it := db.NewIterator(kv.Range{})
		it.SeekGE(key)
		_, err := db.Has(key)
		if err := errors.Join(err, it.Close()); err != nil {
			return err
		}
	}
	return nil
}
