package kv

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// Checkpoint makes in dir, which must be missing or empty, a store that holds
// all earlier writes. Writes go on meanwhile. Tables are hard links where the
// file system allows, which is quick but shares any later damage to them.
func (db *DB) Checkpoint(dir string) error { return db.copyTo(dir, true) }

// Backup is Checkpoint without hard links: the copy shares no file with the
// store. It verifies each table that it copies, and gives ErrCorrupt for a bad one.
func (db *DB) Backup(dir string) error { return db.copyTo(dir, false) }

func (db *DB) copyTo(dir string, link bool) error {
	v, seq, err := db.pinAt(nil)
	if err != nil {
		return err
	}
	defer v.Unref()
	c := checkpoint{db: db, fs: db.opts.FS, dir: filepath.Clean(dir), link: link}
	if dir == "" {
		return errors.New("checkpoint: the directory name is empty")
	}
	if err := c.write(v, seq); err != nil {
		// The manifest goes first, so that what is left never opens.
		for _, name := range slices.Backward(c.made) {
			_ = c.fs.Remove(name) // it may not have been made after all
		}
		if db.closing.Load() {
			return ErrClosed
		}
		return fmt.Errorf("checkpoint to %s: %w", dir, err)
	}
	return nil
}

type checkpoint struct {
	db   *DB
	fs   vfs.FS
	dir  string
	link bool
	made []string
}

// path names a file that is about to be made.
func (c *checkpoint) path(name string) string {
	c.made = append(c.made, filepath.Join(c.dir, name))
	return c.made[len(c.made)-1]
}

func (c *checkpoint) write(v *view, seq uint64) error {
	if err := c.claimDir(); err != nil {
		return err
	}
	whole := &manifest.Edit{Settings: c.db.settings(), FlushedSeq: seq}
	for level, tables := range v.Levels {
		whole.Added = append(whole.Added, describe(level, tables)...)
	}
	for t := range v.Tables {
		if err := c.addTable(t); err != nil {
			return err
		}
	}
	// The logs are written afresh from the memtables, since the real ones may
	// grow or be deleted at any moment.
	for _, b := range slices.Backward(v.buffers) {
		log, err := wal.Create(c.fs, c.path(fileName(b.logNumber, logExt)))
		if err != nil {
			return err
		}
		first, err := logEntries(log, b, seq)
		if err := errors.Join(err, log.Close()); err != nil {
			return err
		}
		whole.Logs = append(whole.Logs, manifest.Log{Number: b.logNumber, Synced: log.Size()})
		if first > 0 {
			whole.FlushedSeq = min(whole.FlushedSeq, first-1)
		}
	}
	if err := c.fs.SyncDir(c.dir); err != nil {
		return err
	}
	m := manifest.New(c.fs, c.dir)
	c.path(manifest.DraftName)
	c.path(manifest.Name)
	if err := m.Draft(whole); err != nil {
		return err
	}
	if err := m.Install(); err != nil {
		return err
	}
	return m.Close()
}

// claimDir makes the directory and its lock file. Creating that file fails if
// someone else got there first.
func (c *checkpoint) claimDir() error {
	if err := makeDir(c.fs, c.dir); err != nil {
		return err
	}
	names, err := c.fs.List(c.dir)
	if err != nil {
		return err
	}
	if err := vfs.CheckEmpty(names); err != nil {
		return err
	}
	lock, err := c.fs.Create(filepath.Join(c.dir, lockName))
	if err != nil {
		return err
	}
	c.path(lockName)
	return lock.Close()
}

func (c *checkpoint) addTable(t *levels.Table) (err error) {
	name := c.path(fileName(t.Number, tableExt))
	if c.link && c.fs.Link(t.Name, name) == nil {
		return nil
	}
	if err := c.db.files.verifyTable(t); err != nil {
		return err
	}
	from := c.db.files.pool.File(t.Name)
	defer from.Retire()
	to, err := c.fs.Create(name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	if _, err := io.CopyN(io.NewOffsetWriter(to, 0), bufio.NewReaderSize(io.NewSectionReader(from, 0, t.Size), 1<<20), t.Size); err != nil {
		return fmt.Errorf("copy %s: %w", t.Name, err)
	}
	return to.Sync()
}

// logEntries writes b's entries up to seq to a log, and syncs it. It returns the
// first one's sequence number, or 0 if there is none.
func logEntries(log *wal.Writer, b *buffer, seq uint64) (first uint64, err error) {
	var record []byte
	for e := range b.Between(0, b.Size()) {
		if e.Seq > seq {
			break
		}
		if len(record) >= groupBytes {
			if err := log.Append(record); err != nil {
				return 0, err
			}
			record = record[:0]
		}
		if len(record) == 0 {
			record = binary.LittleEndian.AppendUint64(record, e.Seq)
		}
		first, record = cmp.Or(first, e.Seq), entry.Append(record, e.Kind, e.Key, e.Value)
	}
	if len(record) > 0 {
		if err := log.Append(record); err != nil {
			return 0, err
		}
	}
	return first, log.Sync()
}
