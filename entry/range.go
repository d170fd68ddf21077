package entry

import "bytes"

// Range is the keys from Start up to but not including End. A nil End is unbounded.
type Range struct{ Start, End []byte }

// RangeOf returns a new range that has one key.
func RangeOf(key []byte) Range {
	end := append(append(make([]byte, 0, len(key)+1), key...), 0)
	return Range{end[:len(key):len(key)], end}
}

// Clone returns a copy that shares no memory with r.
func (r Range) Clone() Range { return Range{bytes.Clone(r.Start), bytes.Clone(r.End)} }

// IsEmpty reports whether no key is in the range.
func (r Range) IsEmpty() bool { return !r.EndsAbove(r.Start) }

// EndsAbove reports whether key is below the range's end.
func (r Range) EndsAbove(key []byte) bool { return r.End == nil || string(key) < string(r.End) }

// Contains reports whether key is in the range.
func (r Range) Contains(key []byte) bool { return string(key) >= string(r.Start) && r.EndsAbove(key) }

// Overlaps reports whether two ranges that are not empty have a key in common.
func (r Range) Overlaps(other Range) bool {
	return r.EndsAbove(other.Start) && other.EndsAbove(r.Start)
}

// Covers reports whether all of the other range is in r.
func (r Range) Covers(other Range) bool {
	return string(r.Start) <= string(other.Start) && (r.End == nil || other.End != nil && string(other.End) <= string(r.End))
}

// Join returns the smallest range that covers both.
func (r Range) Join(other Range) Range {
	if bytes.Compare(other.Start, r.Start) < 0 {
		r.Start = other.Start
	}
	if r.End != nil && other.EndsAbove(r.End) {
		r.End = other.End
	}
	return r
}

// Hull returns the smallest range that covers some ranges, of which there is at least one.
func Hull(ranges []Range) Range {
	all := ranges[0]
	for _, r := range ranges[1:] {
		all = all.Join(r)
	}
	return all
}

// Intersect returns the keys that are in both.
func (r Range) Intersect(other Range) Range {
	if bytes.Compare(other.Start, r.Start) > 0 {
		r.Start = other.Start
	}
	if other.End != nil && r.EndsAbove(other.End) {
		r.End = other.End
	}
	return r
}
