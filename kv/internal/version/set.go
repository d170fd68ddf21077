package version

import (
	"container/list"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/wal"
)

// The reasons why a store takes no changes, apart from a failure.
var (
	ErrClosed   = errors.New("store, snapshot or iterator is closed")
	ErrReadOnly = errors.New("store is read-only")
)

// Set is an open store's current version, its manifest and its directory. It is
// safe for concurrent use, and readers take none of its locks.
type Set struct {
	*files
	Settings manifest.Settings // in force; read-only

	requested      manifest.Settings // by the caller of Open
	readOnly       bool
	lock           io.Closer
	view           atomic.Pointer[view]
	closing        atomic.Bool
	recovered      atomic.Bool
	failure        atomic.Pointer[error]
	manifestLength atomic.Int64

	_ [64]byte // keeps what writers change all the time off the readers' cache line
	// LastSeq is the sequence number of the newest write that readers may see.
	LastSeq atomic.Uint64

	viewMu    sync.Mutex // held to replace the view, and never during I/O; taken after mu
	snapshots list.List  // of *Snapshot, oldest first

	mu       sync.Mutex // held to write to the manifest and replace the version
	manifest *manifest.Manifest
	orphans  []string // the files that Open found and the manifest does not list
}

// Writable says why the store cannot be changed, if it cannot.
func (s *Set) Writable() error {
	switch {
	case s.closing.Load():
		return ErrClosed
	case s.readOnly:
		return ErrReadOnly
	case !s.recovered.Load():
		return s.recover()
	}
	return s.Failure()
}

// Failure returns the error that has stopped the store for good, if one has.
func (s *Set) Failure() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Fail takes an error from writing a log or the manifest, and returns it for the
// caller. A full disk does no harm. After anything else nobody knows what the
// file holds until Open reads it back, so all later changes are refused.
func (s *Set) Fail(cause error) error {
	if cause == nil || errors.Is(cause, wal.ErrNoSpace) {
		return cause
	}
	err := fmt.Errorf("store takes no writes until it is reopened: %w", cause)
	s.stopRemoving()
	if s.failure.CompareAndSwap(nil, &err) {
		s.Logger.Error("store stopped taking writes", "error", cause)
	}
	return err
}

// Extras is what comes with an edit and is not part of it.
type Extras struct {
	Ranges *entry.RangeTombstones // to add
	// The Merged tables stay, but their keys below MergedBelow have been copied to an older run.
	Merged      []*Table
	MergedBelow []byte
}

// Apply records an edit in the manifest, and then shows the result to readers. It
// takes over the created tables, which are synced and which the edit adds.
func (s *Set) Apply(e *manifest.Edit, created []*Table, extras Extras) error {
	if len(created) > 0 {
		// Their names must be durable before the manifest mentions them.
		if err := s.Dir.SyncDir(s.Dir.Name); err != nil {
			s.Discard(created)
			return err
		}
	}
	s.mu.Lock()
	old, err := s.install(e, created, extras)
	s.mu.Unlock()
	if err == nil {
		old.Release()
	}
	return err
}

// Require records, for good, that the store uses a feature of tables and logs.
func (s *Set) Require(feature string) error {
	if s.Current().Uses(feature) {
		return nil
	}
	return s.Apply(&manifest.Edit{Requires: []string{feature}}, nil, Extras{})
}

// install returns the version that it has replaced. The caller holds s.mu.
func (s *Set) install(e *manifest.Edit, created []*Table, extras Extras) (*Version, error) {
	if err := s.Failure(); err != nil {
		s.Discard(created)
		return nil, err
	}
	old := s.Current()
	next, err := old.apply(e, created)
	if err != nil {
		return nil, s.Fail(err)
	}
	removed := len(e.Removed)
	rangeTables, err := s.editRanges(e, old, next, extras.Ranges)
	if err != nil {
		s.Discard(created)
		return nil, err
	}
	if rangeTables != nil || len(e.Removed) > removed {
		created = append(slices.Clip(created), rangeTables...)
		next, err = old.apply(e, created)
	}
	if err == nil {
		e.Requires = next.requires()
		err = s.manifest.Append(e, func() *manifest.Edit {
			store := next.Describe()
			store.LastNumber = s.lastNumber.Load()
			return store
		})
	}
	if errors.Is(err, wal.ErrNoSpace) {
		s.Discard(created) // after any other error, the manifest may list them
	}
	if err != nil {
		return nil, s.Fail(err)
	}
	s.manifestLength.Store(s.manifest.End().Length)
	s.markObsolete(old, e)
	next.noteMerged(old, extras)
	s.show(next, next.flushedSeq)
	return old, nil
}

// DiskBytes returns the length of the manifest, the logs and the finished tables,
// pinned ones included.
func (s *Set) DiskBytes(v *Version) int64 {
	sum := s.manifestLength.Load() + s.PinnedBytes()
	for _, m := range v.Memtables {
		sum += m.LogEnd().Length
	}
	for t := range v.allTables() {
		sum += t.Size
	}
	return sum
}

// BeginClose makes Writable fail from now on. It reports false if that was already so.
func (s *Set) BeginClose() bool { return !s.closing.Swap(true) }

// Closing reports whether Close has begun.
func (s *Set) Closing() bool { return s.closing.Load() }

// Close marks a clean close in the manifest, waits for reads in flight, and
// releases the store. All that could call Apply must have stopped.
func (s *Set) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.Current()
	s.viewMu.Lock()
	s.view.Store(&view{})
	s.viewMu.Unlock()
	var err error
	if s.recovered.Load() && s.Failure() == nil {
		err = s.seal(last)
	}
	err = errors.Join(err, s.release())
	for t := range last.Tables() {
		t.Uncache()
	}
	return err
}

func (s *Set) seal(last *Version) error {
	// Open files outlive their names, so nothing else may have noticed a deletion.
	names, err := s.Dir.List(s.Dir.Name)
	if err != nil {
		return err
	}
	for _, name := range append(last.fileNames(), manifest.Name) {
		if _, found := slices.BinarySearch(names, name); !found {
			return corruption.At(s.Dir.Path(name), 0, "the file was deleted while the store was open")
		}
	}
	if err := s.manifest.Seal(); !errors.Is(err, wal.ErrNoSpace) {
		return err
	}
	return nil // the next Open treats it as a crash, and loses nothing
}

// release closes whatever is open, and the lock last.
func (s *Set) release() (err error) {
	s.pool.Close()
	s.stopRemoving()
	if s.manifest != nil {
		err = s.manifest.Close()
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return errors.Join(err, s.Dir.Close())
}
