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

// sink takes a table's blocks, and compresses, indexes and writes them. That is
// half the work of making a table, so it overlaps with filling the next blocks.
type sink struct {
	filling *blockBatch
	storing sync.WaitGroup

	// These belong to the storing goroutine while there is one.
	spare   *blockBatch
	err     error
	file    vfs.File
	framer  framer
	index   []byte
	footer  footer
	pending []byte // frames not yet written
	written int64
}

// blockBatch is data blocks, each followed by its separator.
type blockBatch struct {
	data []byte
	rows []batchRow
}

type batchRow struct{ blockBytes, separatorBytes, entries int }

// addData copies a data block and its separator.
func (s *sink) addData(block, separator []byte, entries int) error {
	if len(block) >= batchBytes { // a huge value, which is not worth another copy
		if s.finishData() == nil {
			s.storeBlock(block, separator, entries)
		}
		return s.err
	}
	b := s.filling
	b.data = append(append(b.data, block...), separator...)
	b.rows = append(b.rows, batchRow{len(block), len(separator), entries})
	if len(b.data) < batchBytes {
		return nil
	}
	if s.storing.Wait(); s.err != nil {
		return s.err
	}
	s.filling, s.spare = s.spare, b
	s.storing.Go(func() { s.store(b) })
	return nil
}

// finishData stores all the data blocks before it returns.
func (s *sink) finishData() error {
	s.storing.Wait()
	s.store(s.filling)
	return s.err
}

func (s *sink) store(b *blockBatch) {
	for i, data := 0, b.data; i < len(b.rows) && s.err == nil; i++ {
		row := b.rows[i]
		s.storeBlock(data[:row.blockBytes], data[row.blockBytes:][:row.separatorBytes], row.entries)
		data = data[row.blockBytes+row.separatorBytes:]
	}
	b.data, b.rows = b.data[:0], b.rows[:0]
}

func (s *sink) storeBlock(block, separator []byte, entries int) {
	s.index = appendIndexRow(s.index, int(s.addFrame(block, 0).Length), entries, separator)
	if len(s.pending) >= writeBytes {
		s.err = s.writePending(len(s.pending) / writeBytes * writeBytes)
	}
}

func (s *sink) addFrame(block []byte, flags byte) Extent {
	start := len(s.pending)
	offset := s.written + int64(start)
	s.pending = s.framer.appendFrame(s.pending, block, flags, offset)
	s.footer.fingerprint = corruption.Checksum(s.footer.fingerprint, s.pending[start:start+4])
	return Extent{offset, int64(len(s.pending) - start)}
}

func (s *sink) writePending(n int) error {
	_, err := s.file.WriteAt(s.pending[:n], s.written)
	s.file.Advise(vfs.WillSync, s.written, int64(n))
	s.written, s.pending = s.written+int64(n), append(s.pending[:0], s.pending[n:]...)
	return err
}
