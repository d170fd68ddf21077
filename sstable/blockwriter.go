package sstable

import (
	"runtime"
	"sync"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/vfs"
)

const (
	// Tables are written in aligned pieces of this size, which Linux can cache
	// in equally large pages.
	writeBytes = 256 << 10
	// Blocks are handed to another goroutine in batches of this size.
	batchBytes = 1 << 20
)

// blockWriter compresses, indexes and writes a table's blocks. That is half the
// work of making a table, so it goes on while the next blocks are filled.
type blockWriter struct {
	filling    *blockBatch
	background sync.WaitGroup

	// These belong to the background goroutine while there is one.
	err         error
	file        vfs.File
	compression Compression
	compressed  []byte
	index       []byte
	indexedTo   int64 // the offset at which the next row's block starts
	fingerprint uint32
	pending     []byte // frames not yet written
	written     int64
}

// blockBatch is the contents of frames, each followed by the separator of any row that it ends.
type blockBatch struct {
	data   []byte
	frames []batchedFrame
}

var batchPool = sync.Pool{New: func() any { return new(blockBatch) }}

type batchedFrame struct {
	start, separatorStart, end int
	form                       frameForm
	flags                      byte
	endsRow                    bool
	row                        indexRow
}

type frameForm uint8

const (
	toCompress frameForm = iota
	asStored
	noFrame // there is only a row, for the frames before
)

// add copies a frame's contents and, unless it is nil, the index row that ends with it.
func (w *blockWriter) add(data []byte, form frameForm, flags byte, row *indexRow) error {
	if w.filling == nil {
		w.filling = batchPool.Get().(*blockBatch)
	}
	b := w.filling
	frame := batchedFrame{start: len(b.data), separatorStart: len(b.data) + len(data), form: form, flags: flags}
	b.data = append(b.data, data...)
	if row != nil {
		frame.endsRow = true
		frame.row = indexRow{entries: row.entries, word: row.word, valueBytes: row.valueBytes, expiry: row.expiry}
		b.data = append(b.data, row.separator...)
	}
	frame.end = len(b.data)
	b.frames = append(b.frames, frame)
	if len(b.data) < batchBytes {
		return nil
	}
	w.background.Wait()
	if w.err != nil {
		return w.err
	}
	w.filling = nil
	w.background.Go(func() { w.writeBatch(b) })
	return nil
}

// finishData returns once all that was added has its frames.
func (w *blockWriter) finishData() error {
	w.background.Wait()
	if w.filling != nil {
		w.writeBatch(w.filling)
		w.filling = nil
	}
	return w.err
}

func (w *blockWriter) writeBatch(b *blockBatch) {
	for i := 0; i < len(b.frames) && w.err == nil; i++ {
		f := &b.frames[i]
		payload, flag := b.data[f.start:f.separatorStart], byte(0)
		if f.form == toCompress {
			payload, flag = w.compression.compress(payload, &w.compressed)
		}
		if f.form != noFrame {
			w.addFrame(payload, f.flags|flag)
		}
		if f.endsRow {
			f.row.separator = b.data[f.separatorStart:f.end]
			w.addRow(&f.row)
		}
		if len(w.pending) >= writeBytes {
			w.err = w.writePending(len(w.pending) / writeBytes * writeBytes)
			runtime.Gosched() // or a writer could wait out this goroutine's whole time slice
		}
	}
	*b = blockBatch{b.data[:0], b.frames[:0]}
	batchPool.Put(b)
}

func (w *blockWriter) addRow(row *indexRow) {
	end := w.written + int64(len(w.pending))
	row.frameBytes = uint64(end - w.indexedTo)
	w.index = row.appendTo(w.index)
	w.indexedTo = end
}

// addMeta adds a filter, the index or the properties. Opening a table waits for
// these, so they always get the quick compression.
func (w *blockWriter) addMeta(block []byte) BlockHandle {
	payload, flag := Snappy.compress(block, &w.compressed)
	return w.addFrame(payload, metaFlag|flag)
}

func (w *blockWriter) addFrame(payload []byte, flags byte) BlockHandle {
	start := len(w.pending)
	offset := w.written + int64(start)
	w.pending = appendFrame(w.pending, payload, flags, offset)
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
