package compaction

import (
	"bytes"
	"sync"

	"github.com/siftkv/siftkv/kv/internal/version"
)

// LongSkip is how many dead entries one move of an iterator must pass over for
// that to be worth reporting.
const LongSkip = 64

// What work costs, in skipped entries that take about as long.
const (
	skipsPerFlush   = 64 << 10
	skipsPerRewrite = 8  // for each entry, and
	bytesPerSkip    = 16 // for their bytes
)

// skipCounter counts the tombstones and old versions that iterators pass over, as
// when the store is used as a queue. They are compacted away once skipping them has
// taken as long as that will, so neither cost can run away. It is safe for concurrent use.
type skipCounter struct {
	wake func()

	mu      sync.Mutex // never held during I/O
	skipped int64
	needed  int64         // for the work that the count did not cover last time
	due     *version.Span // of the latest long skip, once there have been enough
}

// Add reports a long skip between two keys, in either order.
func (c *skipCounter) Add(entries int, from, to []byte) {
	if bytes.Compare(from, to) > 0 {
		from, to = to, from
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skipped += int64(entries)
	if c.due == nil && c.skipped >= skipsPerFlush+c.needed {
		c.due = &version.Span{Low: bytes.Clone(from), High: bytes.Clone(to)}
		c.wake()
	}
}

// spend returns the work that pick finds in the due span, if the count covers its cost.
func (c *skipCounter) spend(pick func(version.Span) *plan) *plan {
	c.mu.Lock()
	span := c.due
	c.mu.Unlock()
	if span == nil {
		return nil
	}
	p := pick(*span)

	c.mu.Lock()
	defer c.mu.Unlock()
	if p == nil {
		c.skipped, c.needed, c.due = 0, 0, nil
		return nil
	}
	var cost int64
	for _, t := range p.tables() {
		cost += skipsPerRewrite*t.Entries + t.Size/bytesPerSkip
	}
	if cost > c.skipped {
		c.needed, c.due = cost, nil
		return nil
	}
	c.skipped -= cost
	return p
}
