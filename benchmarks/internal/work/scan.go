package work

import (
	"errors"
	"fmt"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
)

const (
	seekEntries = 10
	// A full scan is done in chunks, so that a round can end on time. They are
	// long enough that the seek between two costs nothing.
	chunkEntries = 20_000
)

// scanChecker checks that scans of the loaded store yield the right entries.
type scanChecker struct {
	set      dataset.Set
	backward bool
	visit    func(key, value []byte) // made once, so that a scan allocates nothing here
	rank     int                     // of the next entry
	err      error
}

func newScanChecker(set dataset.Set, backward bool) *scanChecker {
	c := &scanChecker{set: set, backward: backward}
	stride := 2
	if backward {
		stride = -2
	}
	c.visit = func(key, value []byte) {
		if err := set.Check(c.rank, key, value); err != nil && c.err == nil {
			c.err = err
		}
		c.rank += stride
	}
	return c
}

// scan reads up to n entries from the absent key of the given rank, and returns how many.
func (c *scanChecker) scan(scanner engine.Scanner, from []byte, rank, n int) (int, error) {
	first, want := rank+1, min(n, c.set.Keys-rank/2)
	if c.backward {
		first = rank - 1
		want = min(n, rank/2)
	}
	c.rank = first
	if err := scanner.Scan(from, n, c.visit); err != nil {
		return 0, err
	}
	if got := max(c.rank-first, first-c.rank) / 2; got != want && c.err == nil {
		return 0, fmt.Errorf("scan from %q: got %d entries, want %d", from, got, want)
	}
	return want, c.err
}

// checkAll reads and checks the whole store.
func (s *session) checkAll() (err error) {
	scanner, err := s.store.NewScanner(false)
	if err != nil {
		return err
	}
	defer closing(scanner, &err)
	// Asking for one entry too many would expose a key that was never stored.
	_, err = newScanChecker(s.Dataset, false).scan(scanner, s.Dataset.AppendKey(nil, 0), 0, s.Dataset.Keys+1)
	return err
}

func seeks(s *session) (err error) {
	scanner, err := s.store.NewScanner(false)
	if err != nil {
		return err
	}
	defer closing(scanner, &err)
	checker, keys := newScanChecker(s.Dataset, false), s.cursor(absent, 0, 1)
	return s.timeAndReport(engine.ReadOptions{}, []step{func() (int, error) {
		key, rank := keys.Next()
		_, err := checker.scan(scanner, key, rank, seekEntries)
		return 1, err
	}}, 0)
}

func seeksWithNewIterator(s *session) error {
	checker, keys := newScanChecker(s.Dataset, false), s.cursor(absent, 0, 1)
	return s.timeAndReport(engine.ReadOptions{}, []step{func() (int, error) {
		scanner, err := s.store.NewScanner(false)
		if err != nil {
			return 0, err
		}
		key, rank := keys.Next()
		_, err = checker.scan(scanner, key, rank, seekEntries)
		return 1, errors.Join(err, scanner.Close())
	}}, 0)
}

// fullScan is a work that passes over the whole store again and again.
type fullScan struct{ backward bool }

func (f fullScan) run(s *session) (err error) {
	scanner, err := s.store.NewScanner(f.backward)
	if err != nil {
		return err
	}
	defer closing(scanner, &err)
	checker, passed := newScanChecker(s.Dataset, f.backward), 0
	return s.timeAndReport(engine.ReadOptions{}, []step{func() (int, error) {
		rank := 2 * passed
		if f.backward {
			rank = 2*s.Dataset.Keys - rank
		}
		n, err := checker.scan(scanner, s.Dataset.AppendKey(nil, rank), rank, chunkEntries)
		passed = (passed + n) % s.Dataset.Keys
		return n, err
	}}, 0)
}
