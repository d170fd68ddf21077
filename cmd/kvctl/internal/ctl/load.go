package ctl

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/rows"
	"github.com/siftkv/siftkv/kv"
)

// Rows pass from the parser to the writer in this many batches of about this size.
const (
	batchCount = 4
	batchBytes = 256 << 10
)

var errStopped = errors.New("stopped")

// load gives a file's rows to put. Another goroutine parses the next batches
// while one is being written.
func load(file io.Reader, opts rows.Options, put rows.Visit) error {
	full := make(chan *kv.Batch, batchCount)
	free := make(chan *kv.Batch, batchCount)
	for range batchCount - 1 {
		free <- new(kv.Batch)
	}
	var readErr, writeErr error
	go func() {
		defer close(full)
		readErr = fillBatches(file, opts, free, full)
	}()
	for batch := range full {
		if writeErr != nil {
			continue // wait for the parser to stop
		}
		writeErr = putAll(batch, put)
		if writeErr != nil {
			close(free)
			continue
		}
		batch.Reset()
		free <- batch
	}
	return cmp.Or(writeErr, readErr)
}

func putAll(batch *kv.Batch, put rows.Visit) error {
	for op := range batch.All() {
		if err := put(op.Key, op.Value, op.Expires); err != nil {
			return err
		}
	}
	return nil
}

// fillBatches sends a file's rows to full. It stops early if free is closed.
func fillBatches(file io.Reader, opts rows.Options, free <-chan *kv.Batch, full chan<- *kv.Batch) error {
	batch := new(kv.Batch)
	err := rows.Read(file, opts, func(key, value []byte, expires time.Time) error {
		batch.PutUntil(key, value, expires)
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
