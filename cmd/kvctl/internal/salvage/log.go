package salvage

import (
	"errors"
	"io/fs"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/wal"
)

// copyLog replays a log. A log is not sorted, so a lost record can have been
// about any key.
func (s *salvager) copyLog(log manifest.Log) error {
	name := s.path(log.Number, manifest.LogExt)
	var end int64 // of all that is accounted for
	err := wal.Walk(s.fs, name, func(part wal.Part) error {
		switch part.Kind {
		case wal.Zeros:
			if !s.fs.failed[name] {
				return nil
			}
			fallthrough
		case wal.Damaged:
			doubt := allKeys
			if part.Offset == 0 && part.Length == wal.HeaderBytes {
				doubt = nil
			}
			s.noteBytes(name, doubt, part.Offset, part.Length)
		case wal.Record:
			if err := entry.ReadRecord(name, part.Offset, part.Payload, s.out.add); unlessDamage(err) != nil {
				return err
			} else if err != nil {
				s.noteBytes(name, allKeys, part.Offset, part.Length)
			}
		}
		end = part.Offset + part.Length
		return s.out.err
	})
	switch {
	case errors.Is(err, fs.ErrNotExist) && s.out.err == nil:
		s.note(name, allKeys, "the file is missing")
	case err != nil:
		return err
	case end < log.Synced:
		s.note(name, allKeys, "the records from offset %d to %d are lost", end, log.Synced)
	}
	return s.out.flush()
}
