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
	needed  int64        // for the work that the count did not cover last time
	span    version.Span // of the latest long skip
}

// Add reports a long skip between two keys, in either order.
func (c *skipCounter) Add(entries int, from, to []byte) {
	if bytes.Compare(from, to) > 0 {
		from, to = to, from
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skipped += int64(entries)
	if c.skipped >= max(skipsPerFlush, c.needed) {
		c.span = version.Span{Low: bytes.Clone(from), High: bytes.Clone(to)}
		c.wake()
	}
}

// due returns the span to look at, if there have been enough skips for that.
func (c *skipCounter) due() (version.Span, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.span, c.skipped >= max(skipsPerFlush, c.needed)
}

// spend takes the cost of some work off the count, if that covers it.
func (c *skipCounter) spend(cost int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cost > c.skipped {
		c.needed = cost
		return false
	}
	c.skipped -= cost
	c.needed = 0
	return true
}

// forget drops a count that no work can do anything about.
func (c *skipCounter) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skipped, c.needed = 0, 0
}
