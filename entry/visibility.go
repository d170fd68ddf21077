package entry

import (
	"math"
	"time"
)

// Uncommitted is the first sequence number of a transaction's own writes, which are
// newer than everything in the store.
const Uncommitted = 1 << 59

// ReadPoint is the moment at which a reader sees the store.
type ReadPoint struct {
	Seq uint64 // of the newest write that the reader sees
	// Now is the time, in Unix milliseconds. If it is 0, the clock is read when an
	// entry with an expiry turns up.
	Now    int64
	Ranges *RangeTombstones // those up to Seq
}

// Latest sees every write, and no range tombstone.
var Latest = ReadPoint{Seq: math.MaxUint64}

// Now returns the time for a ReadPoint.
func Now() int64 { return time.Now().UnixMilli() }

// Visibility is what a reader makes of a key.
type Visibility uint8

// Live and Deleted are answers. After the other two, the reader looks further.
const (
	Absent  Visibility = iota // there is no version of the key here
	TooNew                    // it was written after the read point
	Live                      // the key has this value
	Deleted                   // the key has no value, whatever older versions say
)

// Judge is the visibility rule, which lookups, iterators, compaction and salvage
// share. A reader goes through a key's versions from the newest, and takes the
// first that is not TooNew.
func (p *ReadPoint) Judge(e *Entry) Visibility {
	at := *p
	if e.Expires != 0 && at.Now == 0 {
		at.Now = Now()
	}
	return at.JudgeUnder(at.Ranges.SeqOf(e.Key), e)
}

// JudgeUnder is Judge for a caller that has set Now, and knows the sequence number of the
// range tombstone over the key. A scan does, as it stays under one for many keys.
func (p *ReadPoint) JudgeUnder(rangeSeq uint64, e *Entry) Visibility {
	switch {
	case e.Seq > p.Seq && e.Seq < Uncommitted:
		return TooNew
	case e.Kind == Delete || e.Seq < rangeSeq || e.Expires != 0 && e.Expires <= p.Now:
		return Deleted
	default:
		return Live
	}
}
