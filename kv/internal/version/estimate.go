package version

import (
	"cmp"

	"github.com/siftkv/siftkv/entry"
)

// Amount is an estimate of some entries, and of the bytes of their keys and values.
type Amount struct{ Entries, Bytes float64 }

func (a *Amount) add(other Amount, weight float64) {
	a.Entries += weight * other.Entries
	a.Bytes += weight * other.Bytes
}

// Estimate returns about how much a reader sees in r. It reads no data block, so a
// key that several runs have counts several times.
func (v *Version) Estimate(r entry.Range, at entry.ReadPoint) (sum Amount, err error) {
	for _, m := range v.Memtables {
		keys, bytes := m.Estimate(r, at)
		sum.add(Amount{keys, bytes}, 1)
	}
	tombstones, keyBytes := 0.0, 0
	for _, run := range v.Runs {
		for _, t := range run.Overlapping(SpanOf(r)) {
			keyBytes = len(t.Largest)
			own := r
			if merged := t.MergedBelow.Load(); merged != nil {
				own = r.Intersect(entry.Range{Start: *merged})
			}
			all, allErr := t.amountIn(own)
			deleted, _, deletedErr := t.DeletedIn(own, at)
			all.add(deleted, -1)
			live := (1 - t.ExpiredShare(at.Now)) * (1 - float64(t.StaleBytes)/float64(t.RawBytes+1))
			sum.add(all, live)
			tombstones += all.Entries * live * float64(t.Tombstones) / float64(t.Entries)
			err = cmp.Or(err, allErr, deletedErr)
		}
	}
	// A tombstone is no key, and most likely deletes one that has been counted.
	keys := sum.Entries - 2*tombstones
	if keys <= 0 {
		return Amount{}, err
	}
	return Amount{keys, max(0, sum.Bytes-tombstones*float64(keyBytes)) * keys / (keys + tombstones)}, err
}

func (t *Table) amountIn(r entry.Range) (Amount, error) {
	if r.IsEmpty() || !r.EndsAbove(t.Smallest) {
		return Amount{}, nil
	}
	high := r.End
	if r.EndsAbove(t.Largest) {
		high = t.Largest
	}
	entries, bytes, err := t.Between(r.Start, high)
	return Amount{float64(entries), float64(bytes)}, err
}

// DeletedIn estimates how much of the table's part of r is under the range tombstones
// that a reader sees, and counts those.
func (t *Table) DeletedIn(r entry.Range, at entry.ReadPoint) (sum Amount, tombstones int, err error) {
	if at.Ranges == nil {
		return sum, 0, nil
	}
	r = r.Intersect(t.Range())
	for tombstone := range at.Ranges.From(r.Start) {
		if !r.EndsAbove(tombstone.Start) {
			break
		}
		if tombstone.Seq > t.RangeSeq && tombstone.Seq <= at.Seq {
			part, partErr := t.amountIn(r.Intersect(tombstone.Range))
			sum.add(part, 1)
			tombstones++
			err = cmp.Or(err, partErr)
		}
	}
	return sum, tombstones, err
}

// IsDeleted reports whether range tombstones that a reader sees delete every entry.
func (t *Table) IsDeleted(at entry.ReadPoint) bool {
	for key := t.Smallest; ; {
		tombstone := at.Ranges.Find(key)
		if tombstone.Seq <= t.MaxSeq || tombstone.Seq > at.Seq {
			return false
		}
		if tombstone.EndsAbove(t.Largest) {
			return true
		}
		key = tombstone.End
	}
}
