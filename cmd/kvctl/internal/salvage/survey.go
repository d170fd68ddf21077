package salvage

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/wal"
)

// A survey learns what the plan needs from a file, and reports no problem. The copy
// does that later.

// logSurvey is what a log's readable records say.
type logSurvey struct {
	used    bool   // something follows the header
	opening uint64 // the sequence number at the very start, or 0 if that is unreadable
	lastSeq uint64
	ranges  *entry.RangeTombstones
}

func (s *salvager) surveyLog(number uint64) (survey logSurvey, err error) {
	name := s.path(number, manifest.LogExt)
	err = wal.Walk(s.fs, name, func(part wal.Part) error {
		survey.used = part.Offset+part.Length > wal.HeaderBytes
		if part.Kind != wal.Record {
			return nil
		}
		return ignoreCorruption(entry.ReadRecord(name, part.Offset, part.Payload, func(e *entry.Entry) {
			if part.Offset == wal.HeaderBytes && survey.opening == 0 {
				survey.opening = e.Seq
			}
			survey.lastSeq = e.Seq
			if e.Kind == entry.DeleteRange {
				survey.ranges = survey.ranges.With(e.RangeTombstone())
			}
		}))
	})
	return survey, ignoreMissing(err)
}

// tableSurvey is what a table's properties say or, without them, its first readable entry.
type tableSurvey struct {
	whole       bool // it has properties
	fingerprint uint32
	hasRanges   bool
	maxSeq      uint64
	rangeSeq    uint64
}

var errSurveyed = errors.New("surveyed")

func (s *salvager) surveyTable(number uint64) (survey tableSurvey, err error) {
	name := s.path(number, manifest.TableExt)
	file, err := s.fs.Open(name)
	if err != nil {
		return survey, ignoreMissing(err)
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	r, err := sstable.Open(file, name, nil)
	if ignoreCorruption(err) != nil {
		return survey, err
	}
	if r != nil {
		hasRanges := slices.Contains(r.Requires, sstable.FeatureRanges)
		return tableSurvey{whole: true, fingerprint: r.Fingerprint, hasRanges: hasRanges, maxSeq: r.MaxSeq, rangeSeq: r.RangeSeq}, nil
	}
	_, err = sstable.Walk(file, name, func(part sstable.Part) error {
		if len(part.Entries) == 0 {
			return nil
		}
		survey = tableSurvey{hasRanges: part.Entries[0].Kind == entry.DeleteRange, maxSeq: part.Entries[0].Seq}
		return errSurveyed
	})
	if errors.Is(err, errSurveyed) {
		err = nil
	}
	return survey, err
}

// isIngestedAfter reports whether an ingest wrote the table, and the store had not yet
// got that far at seq. An ingest takes numbers far ahead of the store's: rangeSeq for
// its range tombstones, and the next ones for its entries.
func (t tableSurvey) isIngestedAfter(seq uint64) bool {
	return t.rangeSeq > seq && t.maxSeq > t.rangeSeq
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
