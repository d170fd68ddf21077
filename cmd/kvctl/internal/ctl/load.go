package ctl

import (
	"cmp"
	"errors"
	"io"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/rows"
	"github.com/siftkv/siftkv/kv"
)

const batchCount = 4

var errStopped = errors.New("stopped")

// load writes a file's rows to db, and parses the next batches meanwhile.
func load(db *kv.DB, file io.Reader, opts rows.Options, loaded *progress) error {
	// A batch must not outgrow a small memtable, or tables would too.
	batchBytes := int(min(256<<10, db.Stats().MemtableSize/8))
	full, free := make(chan *kv.Batch, batchCount), make(chan *kv.Batch, batchCount)
	for range batchCount - 1 {
		free <- new(kv.Batch)
	}
	var readErr, writeErr error
	go func() {
		defer close(full)
		batch := new(kv.Batch)
		readErr = rows.Read(file, opts, func(key, value []byte) error {
			if batch.Put(key, value); batch.Size() >= batchBytes {
				full <- batch
				if batch = <-free; batch == nil {
					return errStopped
				}
			}
			return nil
		})
		if readErr == nil {
			full <- batch
		}
	}()
	for batch := range full {
		if writeErr != nil {
			continue
		}
		if writeErr = db.Write(batch); writeErr != nil {
			close(free)
			continue
		}
		loaded.add(int64(batch.Len()))
		batch.Reset()
		free <- batch
	}
	return cmp.Or(writeErr, readErr)
}
