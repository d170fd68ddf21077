package sstable

import (
	"sync"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/vfs"
)

const (
	// Tables are written in aligned pieces of this size, which Linux can cache
	// in equally large pages.
	writeBytes = 256 << 10
	// Data blocks are handed to another goroutine in batches of this size.
	batchBytes = 1 << 20
)

// blockWriter compresses, indexes and writes a table's blocks. That is half the
// work of making a table, so it goes on while the next blocks are filled.
type blockWriter struct {
	filling    blockBatch
	background sync.WaitGroup

	// These belong to the background goroutine while there is one.
	writing     blockBatch
	err         error
	file        vfs.File
	compressed  []byte
	index       []byte
	fingerprint uint32
	pending     []byte // frames not yet written
	written     int64
}

// blockBatch is data blocks, each followed by its separator.
type blockBatch struct {
	data   []byte
	blocks []batchedBlock
}

type batchedBlock struct{ start, separatorStart, end, entries int }

// addData copies a data block and its separator.
func (w *blockWriter) addData(block, separator []byte, entries int) error {
	if len(block) >= batchBytes { // a huge value, which is not worth another copy
		if w.finishData() == nil {
			w.writeData(block, separator, entries)
		}
		return w.err
	}
	b := &w.filling
	start := len(b.data)
	b.data = append(append(b.data, block...), separator...)
	b.blocks = append(b.blocks, batchedBlock{start, start + len(block), len(b.data), entries})
	if len(b.data) < batchBytes {
		return nil
	}
	w.background.Wait()
	if w.err != nil {
		return w.err
	}
	w.filling, w.writing = w.writing, w.filling
	w.background.Go(func() { w.writeBatch(&w.writing) })
	return nil
}

// finishData returns once all the data blocks have their frames.
func (w *blockWriter) finishData() error {
	w.background.Wait()
	w.writeBatch(&w.filling)
	return w.err
}

func (w *blockWriter) writeBatch(b *blockBatch) {
	for _, at := range b.blocks {
		if w.err == nil {
			w.writeData(b.data[at.start:at.separatorStart], b.data[at.separatorStart:at.end], at.entries)
		}
	}
	*b = blockBatch{b.data[:0], b.blocks[:0]}
}

func (w *blockWriter) writeData(block, separator []byte, entries int) {
	w.index = appendIndexRow(w.index, int(w.addFrame(block, 0).Length), entries, separator)
	if len(w.pending) >= writeBytes {
		w.err = w.writePending(len(w.pending) / writeBytes * writeBytes)
	}
}

func (w *blockWriter) addFrame(block []byte, flags byte) BlockHandle {
	start := len(w.pending)
	offset := w.written + int64(start)
	w.pending = appendFrame(w.pending, block, flags, offset, &w.compressed)
	w.fingerprint = corruption.Checksum(w.fingerprint, w.pending[start:start+4])
	return BlockHandle{offset, int64(len(w.pending) - start)}
}

func (w *blockWriter) finish(properties BlockHandle) error {
	w.pending = footer{properties.Offset, w.fingerprint}.appendTo(w.pending)
	return w.writePending(len(w.pending))
}

func (w *blockWriter) writePending(n int) error {
	_, err := w.file.WriteAt(w.pending[:n], w.written)
	w.file.Advise(vfs.WillSync, w.written, int64(n))
	w.written += int64(n)
	w.pending = append(w.pending[:0], w.pending[n:]...)
	return err
}
