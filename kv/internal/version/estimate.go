package version

import (
	"cmp"
	"math"
	"slices"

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
func (v *Version) Estimate(r entry.Range, at entry.ReadPoint) (Amount, error) {
	var values Amount
	for _, m := range v.Memtables {
		keys, bytes := m.Estimate(r, at)
		values.add(Amount{keys, bytes}, 1)
	}
	tombstones := 0.0
	for _, run := range v.Runs {
		for _, t := range run.Overlapping(SpanOf(r)) {
			own, ownTombstones, err := t.estimate(r.Intersect(entry.Range{Start: v.mergedBelow[t]}), at)
			if err != nil {
				return Amount{}, err
			}
			values.add(own, 1)
			tombstones += ownTombstones
		}
	}
	// Most likely, each tombstone deletes a value that has been counted.
	var live Amount
	if values.Entries > tombstones {
		live.add(values, 1-tombstones/values.Entries)
	}
	return live, nil
}

// noteMerged keeps a compaction under way from making keys count twice.
func (v *Version) noteMerged(old *Version, extras Extras) {
	v.mergedBelow = map[*Table][]byte{}
	for t := range v.Tables() {
		if slices.Contains(extras.Merged, t) {
			v.mergedBelow[t] = extras.MergedBelow
		} else if key, ok := old.mergedBelow[t]; ok {
			v.mergedBelow[t] = key
		}
	}
}

// estimate returns the table's values in r that have not expired, and its tombstones there.
// It leaves out what lies under range tombstones.
func (t *Table) estimate(r entry.Range, at entry.ReadPoint) (values Amount, tombstones float64, err error) {
	all, err := t.amountIn(r)
	if err != nil || all.Entries == 0 {
		return Amount{}, 0, err
	}
	deleted, _, deletedErr := t.DeletedIn(r, at)
	counts, err := t.CountsBetween(r.Start, t.highestIn(r))
	kept := max(0, 1-deleted.Entries/all.Entries)
	tombstones = kept * float64(counts.Tombstones)
	left := Amount{kept*all.Entries - tombstones, max(0, all.Bytes-deleted.Bytes-tombstones*float64(len(t.Largest)))}

	live := 1 - float64(t.StaleBytes)/float64(t.RawBytes+1)
	if share := t.ExpiredShare(at.Now); share > 0 && counts.Expiring > 0 {
		// That is a share of the whole table, and only the entries with an expiry make it up.
		live *= 1 - share/t.ExpiredShare(math.MaxInt64)*float64(counts.Expiring)/(all.Entries-float64(counts.Tombstones))
	}
	values.add(left, max(0, live))
	return values, tombstones, cmp.Or(deletedErr, err)
}

func (t *Table) highestIn(r entry.Range) []byte {
	if r.EndsAbove(t.Largest) {
		return t.Largest
	}
	return r.End
}

func (t *Table) amountIn(r entry.Range) (Amount, error) {
	if r.IsEmpty() || !r.EndsAbove(t.Smallest) {
		return Amount{}, nil
	}
	entries, bytes, err := t.Between(r.Start, t.highestIn(r))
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
