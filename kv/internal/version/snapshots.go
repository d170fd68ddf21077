package version

import (
	"cmp"
	"slices"
	"sync"

	"github.com/siftkv/siftkv/entry"
)

// Snapshots is the read points of the open snapshots. It is safe for concurrent use.
type Snapshots struct {
	mu     sync.Mutex
	points []entry.ReadPoint // oldest first
}

// OpenSnapshot registers a snapshot of the present.
func (s *Set) OpenSnapshot() entry.ReadPoint {
	s.Snapshots.mu.Lock()
	defer s.Snapshots.mu.Unlock()
	at := entry.ReadPoint{Seq: s.LastSeq.Load()}
	s.Snapshots.points = append(s.Snapshots.points, at)
	return at
}

// Remove undoes OpenSnapshot.
func (s *Snapshots) Remove(at entry.ReadPoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, _ := slices.BinarySearchFunc(s.points, at, func(a, b entry.ReadPoint) int { return cmp.Compare(a.Seq, b.Seq) })
	s.points = slices.Delete(s.points, i, i+1)
}

// Readers returns the read points whose answers compaction must keep, oldest
// first: each snapshot's, and then that of whoever reads later.
func (s *Snapshots) Readers() []entry.ReadPoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append(slices.Clone(s.points), entry.Latest)
}
