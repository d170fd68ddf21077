package version

import (
	"errors"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/kv/internal/filepool"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// Config is what Open needs of kv.Options.
type Config struct {
	FS        vfs.FS
	ReadOnly  bool
	Settings  manifest.Settings // a zero field means "as last set"
	Cache     *sstable.Cache
	MaxTables int // how many may be open for reading at once
	Logger    *slog.Logger
}

var defaultSettings = manifest.Settings{
	Filter: filterblock.Bloom(10), Prefix: filterblock.NoPrefix(), MemtableSize: 32 << 20,
	Compaction: manifest.Leveled, Compression: sstable.Snappy,
}

// Open locks the store at path, creates it if there is none, loads it, and then
// recovers from however it was last left. A read-only store is only loaded.
func Open(path string, c Config) (*Set, error) {
	if err := c.Settings.Or(defaultSettings).Validate(); err != nil {
		return nil, err
	}
	dir, err := openDir(path, c)
	if err != nil {
		return nil, err
	}
	s := &Set{readOnly: c.ReadOnly, requested: c.Settings, files: &files{
		Dir: dir, Cache: c.Cache, Logger: c.Logger, pool: filepool.New(dir.Open, c.MaxTables),
		obsolete: map[string]int64{}, stuck: map[string]bool{}, keepAll: c.ReadOnly,
	}}
	s.view.Store(&view{})
	open := s.openForWriting
	if c.ReadOnly {
		s.pool, open = filepool.New(s.openBesideWriter, c.MaxTables), s.Refresh
	}
	if err := open(); err != nil {
		return nil, errors.Join(err, s.release())
	}
	return s, nil
}

// openDir makes the directory first, unless a store is already in it.
func openDir(path string, c Config) (*vfs.Dir, error) {
	if !c.ReadOnly {
		names, err := c.FS.List(path)
		if (err == nil || errors.Is(err, fs.ErrNotExist)) && !slices.Contains(names, manifest.Name) {
			err = vfs.MakeDir(c.FS, path)
		}
		if err != nil {
			return nil, err
		}
	}
	return vfs.OpenDir(c.FS, path, manifest.Name)
}

func (s *Set) openForWriting() error {
	names, err := s.lockDir()
	if err != nil {
		return err
	}
	for _, name := range names {
		if number, _, ok := manifest.ParseFileName(name); ok {
			s.lastNumber.Store(max(s.lastNumber.Load(), number))
		}
	}
	if !slices.Contains(names, manifest.Name) {
		if err := s.create(names); err != nil {
			return err
		}
	}
	l := newLoader(s)
	defer l.close()
	if err := l.load(names); err != nil {
		return err
	}
	if err := s.Settings.ValidateForWriting(); err != nil {
		return err
	}
	// On a full disk the store opens for reading, and each write tries again.
	if err := s.recover(); !errors.Is(err, wal.ErrNoSpace) {
		return err
	}
	return nil
}

// lockDir takes the lock, and then lists the directory.
func (s *Set) lockDir() ([]string, error) {
	names, err := s.Dir.List(s.Dir.Name)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(names, manifest.LockName) {
		if err := s.checkBeforeLocking(names); err != nil {
			return nil, err
		}
	}
	s.lock, err = s.Dir.Lock(s.Dir.Path(manifest.LockName), false)
	if err != nil {
		return nil, err
	}
	return s.Dir.List(s.Dir.Name)
}

// checkBeforeLocking keeps Open from leaving a lock file among another program's files.
func (s *Set) checkBeforeLocking(names []string) (err error) {
	if slices.Contains(names, manifest.Name) {
		_, _, err = manifest.Load(s.Dir, s.Dir.Name)
	} else {
		err = s.checkNoStore(names)
	}
	if err == nil {
		return nil
	}
	if names, _ := s.Dir.List(s.Dir.Name); slices.Contains(names, manifest.LockName) {
		return nil // a writer came meanwhile, so only a look under the lock counts
	}
	return err
}

// checkNoStore decides whether a directory without a manifest may become a new
// store. Only empty logs may be there, as a crash during creation leaves them.
func (s *Set) checkNoStore(names []string) error {
	for _, name := range names {
		if used, err := s.holdsData(name); err != nil {
			return err
		} else if used {
			return corruption.At(s.Dir.Path(manifest.Name), 0, "the file is missing, but %s is there", name)
		}
	}
	return nil
}

// holdsData reports whether a file is a table, or a log with more than a header.
func (s *Set) holdsData(name string) (bool, error) {
	_, ext, ok := manifest.ParseFileName(name)
	if !ok || ext == manifest.TableExt {
		return ok, nil
	}
	f, err := s.Dir.Open(s.Dir.Path(name))
	if err != nil {
		return false, err
	}
	size, err := f.Size()
	return size > wal.HeaderBytes, errors.Join(err, f.Close())
}

// create writes an empty store: one log, and a manifest that lists it.
func (s *Set) create(names []string) error {
	if err := s.checkNoStore(names); err != nil {
		return err
	}
	settings := s.requested.Or(defaultSettings)
	if err := settings.ValidateForWriting(); err != nil {
		return err
	}
	number, log, err := s.createLog()
	if err != nil {
		return err
	}
	if err := log.Close(); err != nil {
		return err
	}
	return manifest.Create(s.Dir, s.Dir.Name, &manifest.Edit{
		Requires: settings.Requires(),
		Settings: settings,
		Logs:     []manifest.Log{{Number: number, Synced: wal.HeaderBytes}},
	})
}

// recover makes durable what load has read, deletes the orphans and records new
// settings. It writes no table, so it needs next to no free space, and after
// wal.ErrNoSpace it can be called again.
func (s *Set) recover() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Load() {
		return ErrClosed
	}
	if s.recovered.Load() || s.Failure() != nil {
		return s.Failure()
	}
	if err := s.manifest.Resume(); err != nil {
		return s.Fail(err)
	}
	for _, name := range s.orphans {
		s.remove(name)
	}
	v := s.Current()
	for i, m := range slices.Backward(v.Memtables) {
		if err := wal.Repair(s.Dir, s.Dir.Path(m.LogName()), m.LogEnd(), v.logs[i].Synced); err != nil {
			return s.Fail(err)
		}
	}
	if s.Settings != v.settings {
		if _, err := s.install(&manifest.Edit{Settings: s.Settings}, nil, Extras{}); err != nil {
			return err
		}
		v.Release()
	}
	s.recovered.Store(true)
	return nil
}
