package wal

import (
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/vfs"
)

const (
	// A larger record is written part by part and not copied into the buffer.
	bufferBytes = 1 << 20
	// Unsynced records are handed to the device in steps of this size.
	writeBackBytes = 1 << 20
	// Above this size, zeros cost a record more than they save.
	smallRecordBytes = 16 << 10
)

var zeros [256 << 10]byte

// Writer appends records to a log. Append and Close need one caller at a time;
// Sync and Size are safe at any time. After a failed Sync every later one fails
// too, since the system may have dropped the pages that it could not write.
type Writer struct {
	file vfs.File
	salt uint32
	buf  []byte

	zeroed, advised int64 // how far zeros and WillSync have gone
	size, synced    atomic.Int64

	syncMu  sync.Mutex
	syncErr error
}

// Create makes a log and syncs it, but not its directory.
func Create(fsys vfs.FS, name string) (*Writer, error) {
	f, err := fsys.Create(name)
	if err != nil {
		return nil, err
	}
	salt := rand.Uint32()
	if _, err = f.WriteAt(appendFileHeader(nil, salt), 0); err == nil {
		err = f.Sync()
	}
	if err != nil {
		return nil, errors.Join(err, f.Close(), fsys.Remove(name))
	}
	return newWriter(f, End{Offset: HeaderBytes, salt: salt}), nil
}

// Resume continues a log that is not torn. It syncs first, because the new
// records will claim that all before them is durable.
func Resume(fsys vfs.FS, name string, end End) (*Writer, error) {
	f, err := fsys.OpenWrite(name)
	if err != nil {
		return nil, err
	}
	if err := f.Sync(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return newWriter(f, end), nil
}

func newWriter(f vfs.File, end End) *Writer {
	w := &Writer{file: f, salt: end.salt, buf: make([]byte, recordBytes), advised: end.Offset}
	w.size.Store(end.Offset)
	w.synced.Store(end.Offset)
	return w
}

// Size returns the offset just past the last record.
func (w *Writer) Size() int64 { return w.size.Load() }

// End returns what Read would for this log once it is closed.
func (w *Writer) End() End { return End{Offset: w.Size(), salt: w.salt} }

// Append writes the parts as one record, which then survives the death of the
// process. After an error the log must not be appended to again.
func (w *Writer) Append(parts ...[]byte) error {
	start, synced := w.size.Load(), w.synced.Load()
	w.buf = w.buf[:recordBytes]
	putRecordHeader(w.buf, w.salt, start, synced, parts)
	for len(parts) > 0 && len(w.buf)+len(parts[0]) <= bufferBytes {
		w.buf, parts = append(w.buf, parts[0]...), parts[1:]
	}
	if _, err := w.file.WriteAt(w.buf, start); err != nil {
		return err
	}
	end := start + int64(len(w.buf))
	for _, part := range parts {
		if _, err := w.file.WriteAt(part, end); err != nil {
			return err
		}
		end += int64(len(part))
	}

	// A sync that need not also record a new length or new disk blocks takes
	// far less time, so a log that is being synced keeps zeros ahead of itself.
	if synced == start && end > w.zeroed && end-start < smallRecordBytes {
		ahead := zeros[:min(end, int64(len(zeros)))]
		w.zeroed = end + int64(len(ahead))
		if _, err := w.file.WriteAt(ahead, end); err != nil {
			return err
		}
	}
	if from := max(synced, w.advised); end-from >= writeBackBytes {
		w.advised = end &^ (64<<10 - 1) // not the page that the next record lands on
		w.file.Advise(vfs.WillSync, from, w.advised-from)
	}
	w.size.Store(end)
	return nil
}

// Sync makes every record appended so far durable. Callers that arrive during
// one sync share the next.
func (w *Writer) Sync() error {
	want := w.size.Load()
	w.syncMu.Lock()
	defer w.syncMu.Unlock()
	if w.syncErr == nil && w.synced.Load() < want {
		size := w.size.Load()
		if w.syncErr = w.file.Sync(); w.syncErr == nil {
			w.synced.Store(size)
		}
	}
	return w.syncErr
}

// Close cuts off the zeros and closes the file. It does not sync.
func (w *Writer) Close() error {
	w.syncMu.Lock()
	defer w.syncMu.Unlock()
	var err error
	if w.zeroed > w.Size() {
		err = w.file.Truncate(w.Size())
	}
	return errors.Join(err, w.file.Close())
}
