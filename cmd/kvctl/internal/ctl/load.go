package ctl

import (
	"cmp"
	"errors"
	"io"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/rows"
	"github.com/siftkv/siftkv/kv"
)

// batchCount is the number of batches that pass between the parser and the writer.
const batchCount = 4

var errStopped = errors.New("stopped")

// load writes a file's rows to db. Another goroutine parses the next batches
// while one is being written.
func load(db *kv.DB, file io.Reader, opts rows.Options, loaded *progress) error {
	// A batch larger than a small memtable would make oversized tables.
	batchBytes := int(min(256<<10, db.Stats().MemtableSize/8))
	full := make(chan *kv.Batch, batchCount)
	free := make(chan *kv.Batch, batchCount)
	for range batchCount - 1 {
		free <- new(kv.Batch)
	}
	var readErr, writeErr error
	go func() {
		defer close(full)
		readErr = fillBatches(file, opts, batchBytes, free, full)
	}()
	for batch := range full {
		if writeErr != nil {
			continue // wait for the parser to stop
		}
		writeErr = db.Write(batch)
		if writeErr != nil {
			close(free)
			continue
		}
		loaded.add(int64(batch.Len()))
		batch.Reset()
		free <- batch
	}
	return cmp.Or(writeErr, readErr)
}

// fillBatches sends a file's rows to full. It stops early if free is closed.
func fillBatches(file io.Reader, opts rows.Options, batchBytes int, free <-chan *kv.Batch, full chan<- *kv.Batch) error {
	batch := new(kv.Batch)
	err := rows.Read(file, opts, func(key, value []byte) error {
		batch.Put(key, value)
		if batch.Size() < batchBytes {
			return nil
		}
		full <- batch
		batch = <-free
		if batch == nil {
			return errStopped
		}
		return nil
	})
	if err == nil {
		full <- batch
	}
	return err
}
