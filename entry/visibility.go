package entry

import "math"

// ReadPoint is the moment at which a reader sees the store.
type ReadPoint struct {
	Seq uint64 // of the newest write that the reader sees
}

// Latest sees every write.
var Latest = ReadPoint{Seq: math.MaxUint64}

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
func (p ReadPoint) Judge(e *Entry) Visibility {
	switch {
	case e.Seq > p.Seq:
		return TooNew
	case e.Kind == Delete:
		return Deleted
	default:
		return Live
	}
}
