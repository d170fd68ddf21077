package commit

import (
	"bytes"
	"errors"
	"slices"
	"sort"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/memtable"
	"github.com/siftkv/siftkv/sstable"
)

// ErrConflict means that something which a transaction read has been written since.
var ErrConflict = errors.New("transaction conflict: something that it read has changed")

// Beyond this many bytes of keys, a ReadSet keeps only the range that they span.
const maxReadBytes = 64 << 20

// ReadSet is what a transaction has read. The transaction may commit if none of it has
// been written since, because it then has the same effect as if it ran at its commit.
// The store needs no record of its own for that: while the transaction's snapshot is
// open, every later write keeps its sequence number. A ReadSet belongs to one goroutine.
type ReadSet struct {
	Seq uint64 // no write up to this one conflicts
	Now int64  // the time that it sees

	expires int64 // the earliest expiry of a value that it has read, or 0

	keys        [][]byte
	ranges      []entry.Range
	keyBuf      []byte
	size, limit int // about its memory, and at which duplicates are next removed
}

// AddKey copies a key.
func (r *ReadSet) AddKey(key []byte) {
	if len(key) > cap(r.keyBuf)-len(r.keyBuf) {
		r.keyBuf = make([]byte, 0, max(128, len(key), min(r.size, 4<<10)))
	}
	r.keyBuf = append(r.keyBuf, key...)
	r.keys = append(r.keys, r.keyBuf[len(r.keyBuf)-len(key):])
	r.grow(len(key))
}

// AddExpiry notes the expiry, if any, of a value that has been read.
func (r *ReadSet) AddExpiry(expires int64) {
	if expires != 0 && (r.expires == 0 || expires < r.expires) {
		r.expires = expires
	}
}

// AddRange keeps a range.
func (r *ReadSet) AddRange(keys entry.Range) {
	if !keys.IsEmpty() {
		r.ranges = append(r.ranges, keys)
		r.grow(len(keys.Start) + len(keys.End))
	}
}

func (r *ReadSet) grow(bytes int) {
	const overhead = 32
	if r.size += bytes + overhead; r.size <= max(r.limit, 1<<20) {
		return
	}
	r.normalize()
	r.size = 0
	for _, key := range r.keys {
		r.size += len(key) + overhead
	}
	for _, keys := range r.ranges {
		r.size += len(keys.Start) + len(keys.End) + overhead
	}
	if r.size > maxReadBytes {
		r.keys, r.ranges, r.size = nil, []entry.Range{hull(r.keys, r.ranges)}, 0
	}
	r.limit = 2 * r.size
}

// normalize sorts the keys and the ranges, and joins those that overlap.
func (r *ReadSet) normalize() {
	slices.SortFunc(r.keys, bytes.Compare)
	r.keys = slices.CompactFunc(r.keys, bytes.Equal)
	r.joinRanges()
}

// joinRanges is all that the check for conflicts needs of normalize.
func (r *ReadSet) joinRanges() {
	slices.SortFunc(r.ranges, func(a, b entry.Range) int { return bytes.Compare(a.Start, b.Start) })
	joined := r.ranges[:0]
	for _, next := range r.ranges {
		if last := len(joined) - 1; last >= 0 && joined[last].Overlaps(next) {
			joined[last] = joined[last].Join(next)
		} else {
			joined = append(joined, next)
		}
	}
	r.ranges = joined
}

// hull returns the smallest range around some keys and ranges, of which there is at least one.
func hull(keys [][]byte, ranges []entry.Range) entry.Range {
	if len(keys) > 0 {
		ranges = append(slices.Clip(ranges), entry.RangeOf(slices.MinFunc(keys, bytes.Compare)), entry.RangeOf(slices.MaxFunc(keys, bytes.Compare)))
	}
	return entry.Hull(ranges)
}

// validate checks the writes so far, and leaves only later ones for the next call.
func (p *Pipeline) validate(r *ReadSet) error {
	if _, at := p.versions.Present(); at.Seq == r.Seq {
		return nil
	}
	v, at, err := p.versions.Acquire()
	if err != nil {
		return err
	}
	defer v.Release()
	if r.isDeletedBy(at.Ranges) || slices.ContainsFunc(v.Memtables, func(m *version.Memtable) bool { return r.isWrittenIn(m.Memtable) }) {
		return ErrConflict
	}
	if v.FlushedSeq() > r.Seq {
		if err := r.checkTables(v.Runs); err != nil {
			return err
		}
	}
	r.Seq = at.Seq
	return nil
}

// failConflicts fails the transactions that conflict with the store, or with a batch
// before them in the group.
func (p *Pipeline) failConflicts(group []*request) {
	var earlier *memtable.Memtable
	seq := uint64(entry.Uncommitted)
	for i, r := range group {
		if r.Reads != nil && r.err == nil {
			r.err = p.validate(r.Reads)
			if r.err == nil && earlier != nil && (r.Reads.isWrittenIn(earlier) || r.Reads.isDeletedBy(earlier.Ranges())) {
				r.err = ErrConflict
			}
			// It may not see a value that had expired for a transaction before it, unless the clock was set back.
			if r.err == nil && r.Reads.expires != 0 && r.Reads.expires <= min(p.latestTxTime, entry.Now()) {
				r.err = ErrConflict
			}
			if r.err == nil {
				p.latestTxTime = max(p.latestTxTime, r.Reads.Now)
			}
		}
		if r.err != nil || !slices.ContainsFunc(group[i+1:], func(later *request) bool { return later.Reads != nil }) {
			continue
		}
		if earlier == nil {
			earlier = memtable.New(0)
		}
		for e := range r.entries {
			if seq++; e.Kind != entry.DeleteRange {
				e = entry.Entry{Kind: entry.Delete, Key: e.Key} // only the key matters
			}
			e.Seq = seq
			earlier.Add(&e)
		}
	}
}

func (r *ReadSet) isDeletedBy(tombstones *entry.RangeTombstones) bool {
	if tombstones == nil {
		return false
	}
	for _, keys := range r.ranges {
		for tombstone := range tombstones.From(keys.Start) {
			if !keys.EndsAbove(tombstone.Start) {
				break
			} else if tombstone.Seq > r.Seq {
				return true
			}
		}
	}
	return slices.ContainsFunc(r.keys, func(key []byte) bool { return tombstones.SeqOf(key) > r.Seq })
}

func (r *ReadSet) isWrittenIn(m *memtable.Memtable) bool {
	if m.LastSeq() <= r.Seq {
		return false
	}
	if len(r.ranges) > 0 {
		for e := range m.Since(r.Seq) {
			i := sort.Search(len(r.ranges), func(i int) bool { return r.ranges[i].EndsAbove(e.Key) })
			if i < len(r.ranges) && r.ranges[i].Contains(e.Key) {
				return true
			}
		}
	}
	return slices.ContainsFunc(r.keys, func(key []byte) bool { return m.SeqOf(key) > r.Seq })
}

// checkTables looks in those that have been written since r.Seq.
func (r *ReadSet) checkTables(runs []*version.Run) error {
	for _, run := range runs {
		for _, key := range r.keys {
			if source := run.Find(key); source.InRange && source.Table.MaxSeq > r.Seq {
				maybe, err := source.Table.MayContain(filter.Hash(key))
				if maybe && err == nil {
					err = r.checkTable(source.Table, entry.RangeOf(key))
				}
				if err != nil {
					return err
				}
			}
		}
		for _, keys := range r.ranges {
			for _, t := range run.Overlapping(version.SpanOf(keys)) {
				if err := r.checkTable(t, keys); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (r *ReadSet) checkTable(t *version.Table, keys entry.Range) error {
	if t.MaxSeq <= r.Seq {
		return nil
	}
	var it sstable.Iterator
	it.Reset(t.Reader, nil)
	defer it.Close()
	for e := it.SeekGE(keys.Start); e != nil && keys.EndsAbove(e.Key); e = it.Next() {
		if e.Seq > r.Seq {
			return ErrConflict
		}
	}
	return it.Err()
}
