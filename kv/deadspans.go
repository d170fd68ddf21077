package kv

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/version"
)

const maxDeadSpans = 4096

// deadSpans remembers long stretches of deleted keys that iterators have passed over,
// such as the taken jobs at the head of a queue, so that the next iterator can jump.
// That works even while a snapshot keeps compaction from dropping them.
//
// Writers know nothing of it: a reader checks the writes since a span was found in
// the memtables. It is safe for concurrent use.
type deadSpans struct {
	any   atomic.Bool
	mu    sync.Mutex // never held during I/O
	spans []deadSpan // sorted, and apart from each other
}

// deadSpan is a range in which no key had a value at a read point. It is immutable.
type deadSpan struct {
	entry.Range
	at      entry.ReadPoint
	skipped int // the entries that jumping it saves
}

// find returns the span around key, if that still has no value for a reader. The memtables
// have all writes after flushedSeq.
func (d *deadSpans) find(key []byte, at entry.ReadPoint, flushedSeq uint64, memtables ...*version.Memtable) (entry.Range, bool) {
	if !d.any.Load() {
		return entry.Range{}, false
	}
	var span deadSpan
	d.mu.Lock()
	if i := d.firstAbove(key); i < len(d.spans) && d.spans[i].Contains(key) {
		span = d.spans[i]
	}
	d.mu.Unlock()
	// Checking a write takes about a quarter as long as skipping an entry.
	if span.skipped == 0 || span.at.Seq > at.Seq || span.at.Now > at.Now ||
		span.at.Seq < flushedSeq || at.Seq-span.at.Seq > 4*uint64(span.skipped) {
		return entry.Range{}, false
	}
	for _, m := range memtables {
		for e := range m.Since(span.at.Seq) {
			if visibility := at.Judge(e); visibility == entry.TooNew {
				break
			} else if visibility == entry.Live && span.Contains(e.Key) {
				return entry.Range{}, false
			}
		}
	}
	return span.Range, true
}

func (d *deadSpans) firstAbove(key []byte) int {
	return sort.Search(len(d.spans), func(i int) bool { return d.spans[i].EndsAbove(key) })
}

// add copies a span, which replaces those that it overlaps.
func (d *deadSpans) add(r entry.Range, at entry.ReadPoint, skipped int) {
	span := deadSpan{r.Clone(), entry.ReadPoint{Seq: at.Seq, Now: at.Now}, skipped}
	d.mu.Lock()
	defer d.mu.Unlock()
	first := d.firstAbove(r.Start)
	end := first
	for ; end < len(d.spans) && r.EndsAbove(d.spans[end].Start); end++ {
		if d.spans[end].at.Seq > at.Seq {
			return // a reader of an old snapshot should not displace what others use
		}
		span.skipped += d.spans[end].skipped
	}
	d.spans = slices.Replace(d.spans, first, end, span)
	if len(d.spans) > maxDeadSpans {
		d.spans = nil
	}
	d.any.Store(true)
}
