package version

import (
	"bytes"
	"errors"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/manifest"
)

// Verify reads the manifest and all of v's files again, and returns an error for
// each that is corrupt, joined.
func (s *Set) Verify(v *Version) error {
	err := errors.Join(s.verifyManifest(), s.verifyFiles(v.DescribeWritten(), s.Closing))
	if err != nil {
		return err
	}
	return s.verifyOrder(v)
}

// DescribeWritten is Describe with each log as long as it is now, synced or not.
func (v *Version) DescribeWritten() *manifest.Edit {
	store := v.Describe()
	for i, m := range v.Memtables {
		store.Logs[len(store.Logs)-1-i] = manifest.Log{Number: m.LogNumber, Synced: m.LogEnd().Offset}
	}
	return store
}

func (s *Set) verifyManifest() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	onDisk, _, err := manifest.Load(s.Dir, s.Dir.Name)
	if err == nil && onDisk.End().Offset < s.manifest.End().Offset {
		err = corruption.At(onDisk.Path, onDisk.End().Offset, "bad or missing record")
	}
	return s.orMissing(manifest.Name, err)
}

// verifyFiles opens each file afresh, because a descriptor in use would go on
// reading one that has been deleted or replaced.
func (f *files) verifyFiles(store *manifest.Edit, interrupted func() bool) error {
	var errs []error
	for _, log := range store.Logs {
		_, err := f.readLog(log, func(int64, []byte) error { return nil })
		// Past log.Synced the writer may be at work, and a record can look torn for a moment.
		if corrupt, ok := errors.AsType[*corruption.Error](err); !ok || corrupt.Offset < log.Synced {
			errs = append(errs, err)
		}
	}
	for _, listed := range store.Added {
		if interrupted() {
			return ErrClosed
		}
		t, err := f.openListed(listed)
		if err == nil {
			err = t.Verify()
			t.file.Retire(func() {})
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// verifyOrder checks what the visibility rule relies on: that a key's newest version
// is in the newest run that has the key. Older runs may have copies of it.
func (s *Set) verifyOrder(v *Version) error {
	path := s.Dir.Path(manifest.Name)
	for t := range v.Tables() {
		if seq := s.LastSeq.Load(); t.MaxSeq > seq {
			return corruption.At(path, 0, "%s has sequence number %d, but the store is at %d", t.Name, t.MaxSeq, seq)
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
		} else if newest.Follows(e) {
			return corruption.At(path, 0, "it puts an older version of the key %.64q above a newer one", e.Key)
		}
	}
	return it.Err()
}
