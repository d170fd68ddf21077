package version

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/siftkv/siftkv/kv/internal/filepool"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
)

// Checkpoint makes a store at path that holds v and all that its logs have now.
// With link, its tables are hard links where that works. Whatever it copies, it verifies.
func (s *Set) Checkpoint(v *Version, fsys vfs.FS, path string, link bool) (err error) {
	store := v.DescribeWritten()
	if err := vfs.MakeDir(fsys, path); err != nil {
		return err
	}
	dir, err := vfs.OpenDir(fsys, path, "")
	if err != nil {
		return err
	}
	c := checkpoint{from: s, to: dir, link: link}
	if err = c.write(store); err != nil {
		// The manifest goes first, so that what is left never opens.
		for _, name := range slices.Backward(c.made) {
			_ = dir.Remove(dir.Path(name)) // it may not have been made after all
		}
	}
	return errors.Join(err, dir.Close())
}

type checkpoint struct {
	from   *Set
	to     *vfs.Dir
	link   bool
	made   []string
	copied manifest.Edit // the files that are not links
}

func (c *checkpoint) write(store *manifest.Edit) error {
	if err := c.claimDir(); err != nil {
		return err
	}
	c.copied.Logs = store.Logs
	for _, log := range store.Logs {
		if err := c.copyFile(manifest.FileName(log.Number, manifest.LogExt), log.Synced); err != nil {
			return err
		}
	}
	for _, t := range store.Added {
		if err := c.addTable(t); err != nil {
			return err
		}
	}
	copies := &files{Dir: c.to, pool: filepool.New(c.to, 1)}
	if err := copies.verifyFiles(&c.copied, c.from.Closing); err != nil {
		// The fault is most likely in the original, which is then the file to name.
		return cmp.Or(c.from.verifyFiles(&c.copied, c.from.Closing), err)
	}
	if err := c.to.SyncDir(c.to.Name); err != nil {
		return err
	}
	c.made = append(c.made, manifest.DraftName, manifest.Name)
	return manifest.Create(c.to, c.to.Name, store)
}

func (c *checkpoint) addTable(t manifest.Table) error {
	name := manifest.FileName(t.Number, manifest.TableExt)
	if c.link && c.to.LinkFrom(c.from.Dir, name) == nil {
		c.made = append(c.made, name)
		return nil
	}
	c.copied.Added = append(c.copied.Added, t)
	return c.copyFile(name, t.Size)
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
func (c *checkpoint) copyFile(name string, size int64) (err error) {
	from := c.from.pool.File(c.from.Dir.Path(name))
	defer from.Retire(func() {})
	to, err := c.to.Create(c.to.Path(name))
	if err != nil {
		return err
	}
	c.made = append(c.made, name)
	defer func() { err = errors.Join(err, to.Close()) }()
	if _, err := io.Copy(io.NewOffsetWriter(to, 0), bufio.NewReaderSize(io.NewSectionReader(from, 0, size), 1<<20)); err != nil {
		return fmt.Errorf("copy %s: %w", name, c.from.orMissing(name, err))
	}
	return to.Sync()
}
