package version

import (
	"container/list"
	"math"
	"slices"

	"github.com/siftkv/siftkv/entry"
)

// view is what readers load. It is immutable, so that a version and the range
// tombstones that go with it change in one step.
type view struct {
	version *Version // nil once closed
	ranges  *entry.RangeTombstones
	seq     uint64 // readers use the larger of this and LastSeq, which is stored just after the view
}

// Current returns the current version, or nil after Close. Its tables may be
// deleted at any moment, and reading one then gives filepool.ErrRetired.
func (s *Set) Current() *Version { return s.view.Load().version }

// Present is Current, and the read point that sees every acknowledged write.
func (s *Set) Present() (*Version, entry.ReadPoint) {
	for {
		// If the view has not changed meanwhile, it has all the writes up to seq.
		view := s.view.Load()
		seq := s.LastSeq.Load()
		if s.view.Load() == view {
			return view.version, entry.ReadPoint{Seq: max(seq, view.seq), Ranges: view.ranges}
		}
	}
}

// Acquire is Present for a version whose files stay until its Release.
func (s *Set) Acquire() (*Version, entry.ReadPoint, error) {
	for {
		v, at := s.Present()
		if v == nil {
			return nil, at, ErrClosed
		}
		if v.TryAcquire() {
			return v, at, nil
		}
	}
}

// Publish lets readers see the writes up to seq, which are all in m.
func (s *Set) Publish(m *Memtable, seq uint64) {
	if m.Ranges() == m.publishedRanges {
		s.LastSeq.Store(seq)
		return
	}
	s.viewMu.Lock()
	defer s.viewMu.Unlock()
	m.publishedRanges = m.Ranges()
	s.setView(s.Current(), seq)
}

// show makes v the current version. Sequence numbers go on from at least seq.
func (s *Set) show(v *Version, seq uint64) {
	v.activate()
	s.viewMu.Lock()
	defer s.viewMu.Unlock()
	s.setView(v, seq)
}

func (s *Set) setView(v *Version, seq uint64) {
	next := &view{version: v, ranges: v.Ranges(), seq: max(seq, s.view.Load().seq)}
	for _, m := range slices.Backward(v.Memtables) {
		next.ranges = next.ranges.Union(m.publishedRanges)
	}
	s.view.Store(next)
	// Only whoever has the turn to write passes a newer number.
	if seq > s.LastSeq.Load() {
		s.LastSeq.Store(seq)
	}
}

// Snapshot is a read point whose answers the store keeps.
type Snapshot struct {
	entry.ReadPoint
	// Pinned is set in a read-only store. Its writer knows nothing of the snapshot,
	// so a later version may lack what that sees.
	Pinned *Version

	element *list.Element
}

// OpenSnapshot registers a snapshot of the present.
func (s *Set) OpenSnapshot() *Snapshot {
	s.viewMu.Lock()
	defer s.viewMu.Unlock()
	v, at := s.Present()
	at.Now = entry.Now()
	snapshot := &Snapshot{ReadPoint: at}
	if s.readOnly && v != nil {
		v.refs.Acquire()
		snapshot.Pinned = v
	}
	snapshot.element = s.snapshots.PushBack(snapshot)
	return snapshot
}

// CloseSnapshot undoes OpenSnapshot.
func (s *Set) CloseSnapshot(snapshot *Snapshot) {
	s.viewMu.Lock()
	s.snapshots.Remove(snapshot.element)
	s.viewMu.Unlock()
	if snapshot.Pinned != nil {
		snapshot.Pinned.Release()
	}
}

// Readers returns the read points whose answers compaction must keep, oldest
// first: each snapshot's, and then that of whoever reads later.
func (s *Set) Readers() []entry.ReadPoint {
	s.viewMu.Lock()
	defer s.viewMu.Unlock()
	readers := make([]entry.ReadPoint, 0, s.snapshots.Len()+1)
	for e := s.snapshots.Front(); e != nil; e = e.Next() {
		readers = append(readers, e.Value.(*Snapshot).ReadPoint)
	}
	return append(readers, entry.ReadPoint{Seq: math.MaxUint64, Now: entry.Now(), Ranges: s.view.Load().ranges})
}
