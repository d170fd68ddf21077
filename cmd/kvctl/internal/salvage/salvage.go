// Package salvage copies what is readable in a corrupt store into a new one.
//
// It replays the store's files into the new store, oldest first, so newer
// versions and tombstones overwrite older ones. Range tombstones are read before
// the rest, and what they delete is left out. Where part of a file is lost, an
// older version or a deleted key may reappear. The Report lists every range of
// keys in which that can have happened.
package salvage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
)

// Report says what a salvage found.
type Report struct {
	Keys     int64 // in the new store
	Problems []Problem
}

// Problem is one instance of corruption.
type Problem struct {
	File, Reason string
	// Affected is the range in which keys may be missing or out of date, or deleted
	// keys may have returned. It is nil if no data was lost.
	Affected *KeyRange
}

// KeyRange is the keys from First to Last, both included, or all keys.
type KeyRange struct {
	First, Last []byte
	All         bool
}

// Contains reports whether key is in the range.
func (r *KeyRange) Contains(key []byte) bool {
	return r.All || bytes.Compare(r.First, key) <= 0 && bytes.Compare(key, r.Last) <= 0
}

var allKeys = &KeyRange{All: true}

// salvager is the state of one salvage.
type salvager struct {
	Report
	fs   *zeroFillFS
	dir  string
	logs map[uint64]logSurvey
	out  *output
}

// Run copies the store in dir, which it only reads, into newDir, which must be
// missing or empty. After an error it removes what it wrote.
func Run(ctx context.Context, dir, newDir string) (*Report, error) {
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no store in %s", dir)
	}
	if err != nil {
		return nil, err
	}
	within, err := isWithin(newDir, info)
	if err != nil {
		return nil, err
	}
	if within {
		return nil, fmt.Errorf("%s is within %s, which must stay as it is", newDir, dir)
	}
	return run(ctx, sourceFS{FS: vfs.OS, dir: dir, info: info}, dir, newDir)
}

// run reads the store through fsys. The new store is always on disk.
func run(ctx context.Context, fsys vfs.FS, dir, newDir string) (_ *Report, err error) {
	// Beside a writer, a file that had just been replaced would count as lost.
	lock, err := fsys.Lock(vfs.Join(dir, manifest.LockName), true)
	if err == nil {
		defer func() { err = errors.Join(err, lock.Close()) }()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s := &salvager{fs: &zeroFillFS{FS: fsys, failed: map[string]bool{}}, dir: dir, logs: map[uint64]logSurvey{}}
	p, err := s.makePlan()
	if err != nil {
		return nil, err
	}
	t, err := openTarget(newDir)
	if err != nil {
		return nil, err
	}
	if err := t.close(s.writeStore(ctx, p, t)); err != nil {
		return nil, err
	}
	return &s.Report, nil
}

func (s *salvager) writeStore(ctx context.Context, p *plan, t *target) (err error) {
	db, err := t.openStore("", &kv.Options{
		Filter: p.settings.Filter, Prefix: p.settings.Prefix, MemtableSize: p.settings.MemtableSize,
		Compaction: p.settings.Compaction, Compression: p.settings.Compression,
		NoSync: true, CacheSize: 1,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	s.out = &output{ctx: ctx, db: db, at: s.readPoint(p)}
	if !p.ordered {
		const scratch = "scratch"
		s.out.seqs, err = t.openStore(scratch, &kv.Options{NoSync: true})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.out.seqs.Close(), t.root.RemoveAll(scratch)) }()
	}
	if err := s.copyAll(p); err != nil {
		return err
	}
	s.Keys, err = s.out.finish()
	return err
}

func (s *salvager) copyAll(p *plan) error {
	for _, t := range p.tables {
		before := len(s.Problems)
		if err := s.copyTable(t, p.ordered); err != nil {
			return err
		}
		// A table's keys say where its range tombstones start, but not how far they reach.
		for i := before; t.Ranges && i < len(s.Problems); i++ {
			if s.Problems[i].Affected != nil {
				s.Problems[i].Affected = allKeys
			}
		}
	}
	for _, log := range p.logs {
		if err := s.copyLog(log); err != nil {
			return err
		}
	}
	return nil
}

func (s *salvager) report(path string, affected *KeyRange, format string, args ...any) {
	s.Problems = append(s.Problems, Problem{filepath.Base(path), fmt.Sprintf(format, args...), affected})
}

func (s *salvager) reportBytes(path string, affected *KeyRange, offset, length int64) {
	s.report(path, affected, "%d bytes at offset %d are unreadable", length, offset)
}
