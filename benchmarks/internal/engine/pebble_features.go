package engine

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

func (s *pebbleStore) DeleteRange(start, end []byte) error {
	return s.DB.DeleteRange(start, end, s.write)
}

// Ingest writes one table with the filter and the compression of the store's
// last level. Closing the writer syncs the file, and Pebble then links it in.
func (s *pebbleStore) Ingest(rows Rows) error {
	path := filepath.Join(s.dir, "ingest")
	file, err := vfs.Default.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	// As for Pebble's own tables, writing back starts early, which shortens the final sync.
	file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: s.opts.BytesPerSync})
	lastLevel := len(s.opts.Levels) - 1
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), s.opts.MakeWriterOptions(lastLevel, s.TableFormat()))
	if err := errors.Join(rows(table.Set), table.Close()); err != nil {
		return err
	}
	return s.DB.Ingest(context.Background(), []string{path})
}
