package version

import (
	"bytes"
	"errors"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/wal"
)

// Verify reads the manifest and all of the store's files again, and returns an error
// for each that is corrupt, joined.
func (s *Set) Verify() error {
	v, store, err := s.acquireWritten()
	if err != nil {
		return err
	}
	defer v.Release()
	if err := errors.Join(s.verifyManifest(), s.verifyFiles(store, v, s.checkOpen)); err != nil {
		return err
	}
	return s.verifyOrder(v)
}

func (s *Set) checkOpen() error {
	if s.Closing() {
		return ErrClosed
	}
	return nil
}

// acquireWritten returns the current version, and its description with all that
// readers can see in its logs.
func (s *Set) acquireWritten() (*Version, *manifest.Edit, error) {
	s.mu.Lock() // after another edit, its logs may go on from somewhere else
	defer s.mu.Unlock()
	v, _, err := s.Acquire()
	if err != nil {
		return nil, nil, err
	}
	if s.readOnly {
		return v, v.Describe(), nil
	}
	return v, v.describeWritten(), nil
}

// describeWritten is Describe with each log as long as it is now, synced or not.
func (v *Version) describeWritten() *manifest.Edit {
	store := v.Describe()
	for i, m := range v.Memtables {
		store.Logs[len(store.Logs)-1-i] = manifest.Log{Number: m.LogNumber, Synced: m.LogEnd().Offset}
	}
	return store
}

func (s *Set) verifyManifest() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	onDisk, _, err := s.readManifest()
	if err != nil {
		return s.orMissing(manifest.Name, err)
	}
	if found, known := onDisk.End(), s.manifest.End(); found.Offset < known.Offset && (found.SameLog(known) || !s.readOnly) {
		return corruption.At(onDisk.Path, found.Offset, "bad or missing record")
	}
	return nil
}

// verifyFiles opens each file afresh, because a descriptor in use would go on reading one
// that has been deleted or replaced. Only if a writer has done that does it use held's.
func (f *files) verifyFiles(store *manifest.Edit, held *Version, interrupted func() error) error {
	var errs []error
	for _, log := range store.Logs {
		file := f.pool.File(f.Dir.Path(manifest.FileName(log.Number, manifest.LogExt)))
		_, err := f.readLog(file, log, wal.End{}, func(int64, []byte) error { return nil })
		file.Retire(func() {})
		// Past log.Synced the writer may be at work, and a record can look torn for a moment.
		if corrupt, ok := errors.AsType[*corruption.Error](err); ok && corrupt.Offset < log.Synced || !ok && !errors.Is(err, ErrStale) {
			errs = append(errs, err)
		}
	}
	for _, listed := range store.Added {
		if err := interrupted(); err != nil {
			return err
		}
		t, err := f.openListed(listed)
		if err == nil {
			err = t.Verify()
			t.file.Retire(func() {})
		}
		if errors.Is(err, ErrStale) {
			err = held.table(listed.Number).Verify()
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (v *Version) table(number uint64) *Table {
	for t := range v.allTables() {
		if t.Number == number {
			return t
		}
	}
	return nil
}

// verifyOrder checks what the visibility rule relies on: that a key's newest version
// is in the newest run that has the key. Older runs may have copies of it. Under a
// range tombstone the order does not matter, and the upper copy may be the first to go.
func (s *Set) verifyOrder(v *Version) error {
	path := s.Dir.Path(manifest.Name)
	_, now := s.Present()
	for t := range v.allTables() {
		if t.MaxSeq > now.Seq && !s.Closing() {
			return corruption.At(path, 0, "%s has sequence number %d, but the store is at %d", t.Name, t.MaxSeq, now.Seq)
		}
	}
	if len(v.Runs) < 2 {
		return nil
	}
	var it Iterator
	it.Reset(nil, v.Runs, Scan{Span: Span{Endless: true}})
	defer it.Close()
	var newest entry.Entry
	for e := it.SeekGE(nil); e != nil; e = it.Next() {
		if !newest.Kind.Known() || !bytes.Equal(e.Key, newest.Key) {
			newest = entry.Entry{Key: append(newest.Key[:0], e.Key...), Seq: e.Seq, Kind: e.Kind}
		} else if newest.Follows(e) && e.Seq >= v.Ranges().SeqOf(e.Key) {
			return corruption.At(path, 0, "it puts an older version of the key %.64q above a newer one", e.Key)
		}
	}
	return it.Err()
}
