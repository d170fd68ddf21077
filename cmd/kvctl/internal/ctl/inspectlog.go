package ctl

import (
	"fmt"
	"slices"
	"time"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

const (
	// beingWritten is a stretch of a log that a writer had not finished when it was read.
	beingWritten wal.PartKind = "being written"
	// writePause is the time that a writer gets to finish a record.
	writePause = 100 * time.Millisecond
)

func (in *inspector) log(name string, isManifest bool) error {
	parts, err := readLogBesideWriter(vfs.OS, name)
	for i := 0; i < len(parts) && err == nil && in.err == nil; i++ {
		err = in.printLogPart(name, parts[i], isManifest)
	}
	return err
}

// readLogBesideWriter reads a log again if it looks damaged, since only real damage stays.
func readLogBesideWriter(fsys vfs.FS, name string) (parts []wal.Part, err error) {
	err = wal.Walk(fsys, name, func(part wal.Part) error {
		parts = append(parts, part)
		return nil
	})
	if err != nil || !slices.ContainsFunc(parts, func(part wal.Part) bool { return part.Kind == wal.Damaged }) {
		return parts, err
	}
	time.Sleep(writePause)
	intact := map[int64]bool{}
	err = wal.Walk(fsys, name, func(part wal.Part) error {
		intact[part.Offset] = part.Kind == wal.Header || part.Kind == wal.Record
		return nil
	})
	for i, part := range parts {
		if part.Kind == wal.Damaged && intact[part.Offset] {
			parts[i].Kind = beingWritten
		}
	}
	return parts, err
}

func (in *inspector) printLogPart(name string, w wal.Part, isManifest bool) error {
	p := part{Kind: string(w.Kind), Offset: w.Offset, Length: w.Length}
	in.corrupt = in.corrupt || w.Kind == wal.Damaged
	if w.Kind != wal.Record || isManifest {
		p.Detail = string(w.Payload)
		if w.Kind == wal.Record && p.Detail == "" {
			p.Detail = "closed cleanly"
		}
		in.printPart(p)
		return nil
	}
	var last uint64
	var ranges int64
	err := entry.ReadRecord(name, w.Offset, w.Payload, func(e *entry.Entry) {
		p.Entries++
		last = e.Seq
		if e.Kind == entry.DeleteRange {
			ranges++
		}
	})
	if err != nil {
		return err
	}
	p.Detail = fmt.Sprintf("sequence numbers %d to %d", last+1-uint64(p.Entries), last)
	if ranges > 0 {
		p.Detail += ", " + count(ranges, "range tombstone")
	}
	in.printPart(p)
	if in.showEntries {
		return entry.ReadRecord(name, w.Offset, w.Payload, in.printEntry)
	}
	return nil
}
