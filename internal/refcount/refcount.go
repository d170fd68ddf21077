// Package refcount counts the users of something that is freed by the last of them.
package refcount

import "sync/atomic"

// Count is safe for concurrent use, and starts at zero.
type Count struct{ atomic.Int32 }

// Acquire adds a reference to something that is new, or certain to be alive.
func (c *Count) Acquire() { c.Add(1) }

// TryAcquire adds a reference, unless the last one is already gone.
func (c *Count) TryAcquire() bool {
	for n := c.Load(); n > 0; n = c.Load() {
		if c.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

// Release drops a reference, and reports whether it was the last.
func (c *Count) Release() bool { return c.Add(-1) == 0 }
