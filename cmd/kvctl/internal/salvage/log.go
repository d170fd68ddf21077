package salvage

import (
	"errors"
	"io/fs"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/wal"
)

// copyLog replays a log. A log is not sorted, so a lost record could have held
// any key.
func (s *salvager) copyLog(log manifest.Log) error {
	name := s.path(log.Number, manifest.LogExt)
	var length int64
	var end int64 // of the last part that was copied or reported
	err := wal.Walk(s.fs, name, func(part wal.Part) error {
		length += part.Length
		switch part.Kind {
		case wal.Zeros:
			if !s.fs.failed[name] {
				return nil
			}
			fallthrough
		case wal.Damaged:
			affected := allKeys
			if part.Offset == 0 && part.Length == wal.HeaderBytes {
				affected = nil
			}
			s.reportBytes(name, affected, part.Offset, part.Length)
		case wal.Record:
			err := entry.ReadRecord(name, part.Offset, part.Payload, s.out.add)
			if ignoreCorruption(err) != nil {
				return err
			}
			if err != nil {
				s.reportBytes(name, allKeys, part.Offset, part.Length)
			}
		}
		end = part.Offset + part.Length
		return s.out.err
	})
	switch {
	case errors.Is(err, fs.ErrNotExist) && s.out.err == nil:
		s.report(name, allKeys, "the file is missing")
	case err != nil:
		return err
	case end < log.Synced:
		s.report(name, allKeys, "the records from offset %d to %d are lost", end, log.Synced)
	case length < log.Length:
		s.report(name, allKeys, "the file is truncated at offset %d, so later records may be lost", length)
	}
	return s.out.flush()
}
