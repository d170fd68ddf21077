package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/vfs"
)

const (
	// A larger record is written part by part and not copied into the buffer.
	bufferBytes = 1 << 20
	// The file doubles in length when it is full, within these bounds on each step.
	minGrowthBytes, maxGrowthBytes = 512, 4 << 20
	// Above this size, writing zeros ahead costs a record more than it saves.
	smallRecordBytes = 64 << 10
	// Unsynced records that are smaller than this get no zeros either.
	minUnsyncedBytes = 1 << 10
	// Synced records get zeros for this many like the last, and at least this many bytes.
	recordsAhead, minBytesAhead = 24, 256 << 10
	// The zeros end at a multiple of this.
	pageBytes = 64 << 10
)

var zeros [1 << 20]byte

// ErrNoSpace means that a call found the disk full and did no harm, so it can be
// made again. After any other failed write or sync, the file's contents are unknown.
var ErrNoSpace = errors.New("the disk is full")

// OrNoSpace marks an error from a full disk as ErrNoSpace. It is not for the
// error of a sync, after which the system may have dropped what it could not write.
func OrNoSpace(err error) error {
	if vfs.IsFull(err) && !errors.Is(err, ErrNoSpace) {
		return fmt.Errorf("%w: %w", ErrNoSpace, err)
	}
	return err
}

// Writer appends records to a log. Append, Trim and Close need one caller at a
// time; the other methods are safe at any time.
//
// The file is kept longer than its records. An owner that remembers a synced
// Length can therefore tell a file that was cut short from a torn write.
type Writer struct {
	file vfs.File
	salt uint32
	buf  []byte

	zeroedTo             int64
	size, synced, length atomic.Int64

	syncMu  sync.Mutex // held for a whole sync
	syncErr error      // fails every later sync too
}

// Create makes a log and syncs it, but not its directory.
func Create(fsys vfs.FS, name string) (*Writer, error) {
	f, err := fsys.Create(name)
	if err != nil {
		return nil, OrNoSpace(err)
	}
	salt := rand.Uint32()
	if _, err = f.WriteAt(appendFileHeader(nil, salt), 0); err == nil {
		err = f.Sync()
	}
	if err != nil {
		return nil, errors.Join(OrNoSpace(err), f.Close(), fsys.Remove(name))
	}
	return newWriter(f, End{Offset: HeaderBytes, Length: HeaderBytes, salt: salt}), nil
}

// Repair makes the records that Read found durable, and erases a torn one after
// them. It writes only over existing bytes, so it works on most full disks. The
// caller passes how much of the log it knows to be durable.
func Repair(fsys vfs.FS, name string, end End, synced int64) (err error) {
	end.synced = max(end.synced, synced)
	if synced == end.Offset && end.tornEnd <= end.Offset {
		return nil
	}
	f, err := fsys.OpenWrite(name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	// If a sync failed, the system may still show these bytes, yet have given up
	// on writing them. Only writing them again makes it try again.
	_, err = io.CopyN(io.NewOffsetWriter(f, end.synced), io.NewSectionReader(f, end.synced, end.Length), end.Offset-end.synced)
	for offset := end.Offset; offset < end.tornEnd && err == nil; offset += int64(len(zeros)) {
		_, err = f.WriteAt(zeros[:min(end.tornEnd-offset, int64(len(zeros)))], offset)
	}
	if err != nil {
		return OrNoSpace(err)
	}
	return f.Sync()
}

// Resume continues a log that was synced and closed, or has been through Repair.
func Resume(fsys vfs.FS, name string, end End) (*Writer, error) {
	f, err := fsys.OpenWrite(name)
	if err != nil {
		return nil, err
	}
	return newWriter(f, end), nil
}

func newWriter(f vfs.File, end End) *Writer {
	w := &Writer{file: f, salt: end.salt, buf: make([]byte, recordHeaderBytes)}
	w.size.Store(end.Offset)
	w.synced.Store(end.Offset)
	w.length.Store(end.Length)
	return w
}

// End returns what Read would for this log.
func (w *Writer) End() End { return End{Offset: w.size.Load(), Length: w.length.Load(), salt: w.salt} }

// Append writes the parts as one record, which then survives the death of the
// process. After an error other than ErrNoSpace, the log must not be appended to.
func (w *Writer) Append(parts ...[]byte) error {
	start, synced := w.size.Load(), w.synced.Load()
	w.buf = w.buf[:recordHeaderBytes]
	end := start + recordHeaderBytes + putRecordHeader(w.buf, w.salt, start, synced, parts)
	err := w.write(parts, start, end)
	if vfs.IsFull(err) {
		// It leaves a torn record, which the next one overwrites. But if only zeros were
		// left to write, the record is intact, and recovery will find it.
		if intact, readErr := w.holds(append([][]byte{w.buf[:recordHeaderBytes]}, parts...), start); readErr != nil {
			return errors.Join(err, readErr)
		} else if !intact {
			return OrNoSpace(err)
		}
	} else if err != nil {
		return err
	}
	if err := w.zeroAhead(end, end-start, synced == start); err != nil {
		return err
	}
	w.size.Store(end)
	return nil
}

// zeroAhead writes zeros beyond a record, where that makes more records like it cheaper. A sync
// takes far less time if it need not also record new disk blocks. And Linux caches a long, aligned
// write in one large page, whereas each record of a few kilobytes would need new small ones.
func (w *Writer) zeroAhead(end, recordBytes int64, isSynced bool) error {
	if end+recordBytes <= w.zeroedTo || recordBytes >= smallRecordBytes || !isSynced && recordBytes < minUnsyncedBytes {
		return nil
	}
	ahead := recordBytes
	if isSynced {
		ahead = min(max(recordsAhead*recordBytes, minBytesAhead), int64(len(zeros)-pageBytes))
	}
	from := max(end, w.zeroedTo)
	w.zeroedTo = min((end+ahead+pageBytes)/pageBytes*pageBytes, w.length.Load())
	if w.zeroedTo <= from {
		return nil
	}
	if _, err := w.file.WriteAt(zeros[:w.zeroedTo-from], from); !vfs.IsFull(err) {
		return err
	}
	return nil
}

// holds reports whether the file has the parts at an offset.
func (w *Writer) holds(parts [][]byte, offset int64) (bool, error) {
	buf := make([]byte, 32<<10)
	for _, part := range parts {
		for want := range slices.Chunk(part, len(buf)) {
			n, err := w.file.ReadAt(buf[:len(want)], offset)
			if err != nil && !errors.Is(err, io.EOF) {
				return false, err
			}
			if !bytes.Equal(buf[:n], want) {
				return false, nil
			}
			offset += int64(n)
		}
	}
	return true, nil
}

// write puts the header in w.buf, and then the parts, between two offsets.
func (w *Writer) write(parts [][]byte, start, end int64) error {
	if end > w.length.Load() {
		if err := w.setLength(end + min(max(end, minGrowthBytes), maxGrowthBytes)); err != nil {
			return err
		}
	}
	for len(parts) > 0 && len(w.buf)+len(parts[0]) <= bufferBytes {
		w.buf = append(w.buf, parts[0]...)
		parts = parts[1:]
	}
	n, err := w.file.WriteAt(w.buf, start)
	for i := 0; i < len(parts) && err == nil; i++ {
		start += int64(n)
		n, err = w.file.WriteAt(parts[i], start)
	}
	return err
}

func (w *Writer) setLength(length int64) error {
	if err := w.file.Truncate(length); err != nil {
		return err
	}
	w.length.Store(length)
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

// IsSynced reports whether every record is durable.
func (w *Writer) IsSynced() bool { return w.synced.Load() == w.size.Load() }

// Discard closes a log whose records have been made durable elsewhere, so that a
// Sync which comes later has nothing to do.
func (w *Writer) Discard() error {
	w.syncMu.Lock()
	w.synced.Store(w.size.Load())
	w.syncMu.Unlock()
	return w.Close()
}

// Trim cuts the file back to its records.
func (w *Writer) Trim() error {
	if size := w.size.Load(); size < w.length.Load() {
		return w.setLength(size)
	}
	return nil
}

// Close closes the file. It does not sync.
func (w *Writer) Close() error {
	w.syncMu.Lock()
	defer w.syncMu.Unlock()
	return w.file.Close()
}
