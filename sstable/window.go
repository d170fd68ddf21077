package sstable

import (
	"cmp"
	"sync"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/vfs"
)

// Each read of a scan is twice as long as the last, within these bounds.
const (
	firstReadBytes = 3 << 10
	maxReadBytes   = 256 << 10
)

// window reads a table's blocks from its file, and reads ahead once they are asked
// for in order. It belongs to one goroutine, and the table's index must be loaded.
type window struct {
	reader    *Reader
	counters  *Counters // nil to leave the cache alone
	direction int       // in which a first read goes on, or 0 for just its block

	buf       *buffers
	start     int64 // of buf.frame in the file
	last      int   // the block that was asked for last
	readBytes int64 // the size that the latest read aimed for; 0 before the first
}

// block returns the frames of block i, which are valid until the next call.
func (w *window) block(i int) ([]byte, error) {
	x := w.reader.index.Load()
	at, step := x.handle(i, i+1), i-w.last
	w.last = i
	if w.readBytes > 0 && at.Offset >= w.start && at.Offset+at.Length <= w.start+int64(len(w.buf.frame)) {
		return w.buf.frame[at.Offset-w.start:][:at.Length], nil
	}
	// A scan of keys steps over large values, and a scan of those over data blocks, so
	// a short step still counts as reading in order.
	if w.readBytes == 0 || step > 8 || step < -8 {
		w.readBytes, step = firstReadBytes, w.direction
	} else {
		w.readBytes = min(2*max(w.readBytes, at.Length), maxReadBytes)
	}
	first, end := i, i+1
	// Reading ahead from a data block stops at a large value, which may never be wanted.
	wanted := func(next int) bool {
		return next >= 0 && next < x.blocks() && (x.isLarge(i) || !x.isLarge(next)) &&
			x.handle(min(first, next), max(end, next+1)).Length <= w.readBytes
	}
	for step > 0 && wanted(end) {
		end++
	}
	for step < 0 && wanted(first-1) {
		first--
	}
	all := x.handle(first, end)
	if all.Length > maxReadBytes/2 && end-first > 1 {
		// A long scan: let the device fetch the next window while this one is used.
		w.reader.file.Advise(vfs.WillRead, max(0, all.Offset+int64(max(-1, min(step, 1)))*all.Length), all.Length)
	}
	if err := w.read(all); err != nil {
		return nil, err
	}
	return w.buf.frame[at.Offset-w.start:][:at.Length], nil
}

func (w *window) read(at BlockHandle) (err error) {
	if w.buf == nil {
		w.buf = bufferPool.Get().(*buffers)
	}
	w.start = at.Offset
	w.buf.frame, err = w.reader.read(at, w.buf.frame)
	if err == nil && w.counters != nil {
		w.counters.BytesRead.Add(at.Length)
	}
	return err
}

// dataBlock reads block i, offers it to the cache, and returns bytes that parse.
func (w *window) dataBlock(i int) ([]byte, error) {
	frame, err := w.block(i)
	if err != nil {
		return nil, err
	}
	r := w.reader
	offset := r.index.Load().offsets[i]
	data, err := unframe(r.Name, offset, frame, &w.buf.block)
	if err == nil && !new(block).parse(data) {
		err = corruption.At(r.Name, offset, "malformed data block")
	}
	if err == nil && w.counters != nil {
		w.counters.BlockReads.Add(1)
		r.cached.offer(i, data)
	}
	return data, err
}

// eachFrame visits the frames of block i. It reads a huge value a piece at a time.
func (w *window) eachFrame(i int, visit func(offset int64, frame []byte) error) (err error) {
	const maxRead = pieceBytes + 2*entry.MaxKeyBytes
	at := w.reader.index.Load().handle(i, i+1)
	var data []byte
	if at.Length <= maxRead {
		data, err = w.block(i)
	}
	for at.Length > 0 && err == nil {
		if length := frameLength(data); length == 0 || length > int64(len(data)) {
			err = w.read(BlockHandle{at.Offset, min(at.Length, maxRead)})
			data = w.buf.frame
		}
		if err == nil {
			// If the length is impossible, the frame fails its checksum.
			frame := data[:min(cmp.Or(frameLength(data), at.Length), int64(len(data)))]
			err = visit(at.Offset, frame)
			data = data[len(frame):]
			at = BlockHandle{at.Offset + int64(len(frame)), at.Length - int64(len(frame))}
		}
	}
	return err
}

// close gives back the buffers. The window can still be used.
func (w *window) close() {
	if w.buf != nil && cap(w.buf.frame)+cap(w.buf.block) <= 4<<20 {
		bufferPool.Put(w.buf)
	}
	w.buf, w.readBytes = nil, 0
}

// buffers is room for reading blocks. Nothing in it is ever cached.
type buffers struct{ frame, block []byte }

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}
