package version

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/siftkv/siftkv/kv/internal/filepool"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
)

// Checkpoint makes a store at path that holds all that readers can see now. With link, its
// tables are hard links where that works. Whatever it copies, it verifies.
func (s *Set) Checkpoint(ctx context.Context, fsys vfs.FS, path string, link bool) error {
	v, store, err := s.acquireWritten()
	if err != nil {
		return err
	}
	defer v.Release()
	interrupted := func() error { return cmp.Or(ctx.Err(), s.checkOpen()) }
	if err := interrupted(); err != nil {
		return err
	}
	if err := vfs.MakeDir(fsys, path); err != nil {
		return err
	}
	dir, err := vfs.OpenDir(fsys, path, "")
	if err != nil {
		return err
	}
	c := checkpoint{from: s, version: v, to: dir, link: link, interrupted: interrupted}
	if err = c.write(store); err != nil {
		// The manifest goes first, so that what is left never opens.
		for _, name := range slices.Backward(c.made) {
			_ = dir.Remove(dir.Path(name)) // it may not have been made after all
		}
	}
	return errors.Join(err, dir.Close())
}

type checkpoint struct {
	from        *Set
	version     *Version
	interrupted func() error
	to          *vfs.Dir
	link        bool
	made        []string
	copied      manifest.Edit // the files that are not links
}

func (c *checkpoint) write(store *manifest.Edit) error {
	if err := c.claimDir(); err != nil {
		return err
	}
	c.copied.Logs = store.Logs
	for i, m := range slices.Backward(c.version.Memtables) {
		if err := c.copyFile(m.file, m.LogName(), store.Logs[len(store.Logs)-1-i].Synced); err != nil {
			return err
		}
	}
	tables := map[uint64]*Table{}
	for t := range c.version.allTables() {
		tables[t.Number] = t
	}
	for _, listed := range store.Added {
		if err := c.addTable(tables[listed.Number], listed); err != nil {
			return err
		}
	}
	copies := &files{Dir: c.to, pool: filepool.New(c.to.Open, 1)}
	if err := copies.verifyFiles(&c.copied, nil, c.interrupted); err != nil {
		// The fault is most likely in the original, which is then the file to name.
		return cmp.Or(c.from.verifyFiles(&c.copied, c.version, c.interrupted), err)
	}
	if err := c.interrupted(); err != nil {
		return err
	}
	if err := c.to.SyncDir(c.to.Name); err != nil {
		return err
	}
	c.made = append(c.made, manifest.DraftName, manifest.Name)
	return manifest.Create(c.to, c.to.Name, store)
}

func (c *checkpoint) addTable(t *Table, listed manifest.Table) error {
	name := t.FileName()
	if c.link && c.to.LinkFrom(c.from.Dir, name) == nil {
		c.made = append(c.made, name)
		return nil
	}
	c.copied.Added = append(c.copied.Added, listed)
	return c.copyFile(t.file, name, t.Size)
}

// claimDir makes the lock file, which fails if someone else got there first.
func (c *checkpoint) claimDir() error {
	names, err := c.to.List(c.to.Name)
	if err == nil {
		err = vfs.CheckEmpty(names)
	}
	if err != nil {
		return err
	}
	lock, err := c.to.Create(c.to.Path(manifest.LockName))
	if err != nil {
		return err
	}
	c.made = append(c.made, manifest.LockName)
	return lock.Close()
}

// copyFile copies up to size bytes. If there are fewer, verifying the copy says so.
func (c *checkpoint) copyFile(from *filepool.File, name string, size int64) (err error) {
	if err := c.interrupted(); err != nil {
		return err
	}
	to, err := c.to.Create(c.to.Path(name))
	if err != nil {
		return err
	}
	c.made = append(c.made, name)
	defer func() { err = errors.Join(err, to.Close()) }()
	buf := make([]byte, min(size+1, 1<<20)) // io.CopyBuffer refuses an empty one
	if _, err := io.CopyBuffer(io.NewOffsetWriter(to, 0), io.NewSectionReader(from, 0, size), buf); err != nil {
		return fmt.Errorf("copy %s: %w", name, c.from.orMissing(name, err))
	}
	return to.Sync()
}
