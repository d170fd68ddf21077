package kv

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// Open opens the store in dir, and creates it if there is none and the options
// are not ReadOnly. Nil options are the defaults. It touches only the store's
// own files, and deletes nothing until all that the manifest names checks out.
func Open(dir string, opts *Options) (*DB, error) {
	if opts == nil {
		opts = &Options{}
	}
	filled, err := opts.withDefaults()
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	if dir == "" {
		return nil, errors.New("open: the directory name is empty")
	}
	path := filepath.Clean(dir)
	if filled.FS == vfs.OS {
		// The program may change its working directory while the store is open.
		if path, err = filepath.Abs(dir); err != nil {
			return nil, fmt.Errorf("open %s: %w", dir, err)
		}
	}
	db := newDB(path, filled)
	if err := db.open(); err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, errors.Join(err, db.releaseFiles()))
	}
	if !filled.ReadOnly {
		db.startWorkers()
	}
	return db, nil
}

func (db *DB) open() error {
	fsys, dir := db.opts.FS, db.files.dir
	names, err := db.lockDir()
	if err != nil {
		return err
	}
	if !slices.Contains(names, manifest.Name) {
		if err := db.checkNoStore(names); err != nil {
			return err
		}
		db.manifest = manifest.New(fsys, dir)
		db.adopt(db.opts.settingsOver(newStoreSettings))
		return db.restart(&view{Version: &levels.Version{}}, names)
	}

	if db.manifest, err = manifest.Load(fsys, dir); err != nil {
		return err
	}
	if err := checkSettings(db.manifest.Settings); err != nil {
		return corruption.At(db.manifest.Path(), 0, "%v", err)
	}
	db.adopt(db.opts.settingsOver(db.manifest.Settings))
	v, logEnd, err := db.load(names)
	if err != nil {
		return err
	}
	logs := db.manifest.Logs()
	closedCleanly := db.manifest.Sealed && len(logs) == 1 && logEnd.Offset == logs[0].Synced && !logEnd.Torn
	switch {
	case db.opts.ReadOnly:
		v.Activate()
		db.view.Store(v)
		return nil
	case closedCleanly && db.settings() == db.manifest.Settings:
		return db.resume(v, logEnd, names)
	default:
		return db.restart(v, names)
	}
}

func (db *DB) settings() manifest.Settings { return db.opts.settingsOver(manifest.Settings{}) }

// lockDir takes the lock and lists the directory. It looks first, so as to
// leave no lock file where there can be no store.
func (db *DB) lockDir() ([]string, error) {
	fsys, dir := db.opts.FS, db.files.dir
	names, err := fsys.List(dir)
	if err != nil && (db.opts.ReadOnly || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	hasLock := slices.Contains(names, lockName)
	if !slices.Contains(names, manifest.Name) {
		// With a lock file, a writer may be at work, so only a later look counts.
		if !hasLock {
			if err := db.checkNoStore(names); err != nil {
				return nil, err
			}
		}
		if !db.opts.ReadOnly {
			if err := makeDir(fsys, dir); err != nil {
				return nil, err
			}
		}
	}
	if db.opts.ReadOnly && !hasLock {
		return names, nil // a copy made without the lock file, which no writer has opened
	}
	if !hasLock && slices.Contains(names, manifest.Name) {
		if err := db.checkReadable(); err != nil {
			return nil, err
		}
	}
	if db.lock, err = fsys.Lock(filepath.Join(dir, lockName), db.opts.ReadOnly); err != nil {
		return nil, err
	}
	return fsys.List(dir)
}

// checkReadable opens a store that has no lock file as a reader would, so that
// none is made if the manifest is damaged or is another program's.
func (db *DB) checkReadable() error {
	opts := db.opts
	opts.ReadOnly = true
	trial := newDB(db.files.dir, opts)
	err := errors.Join(trial.open(), trial.releaseFiles())
	if names, _ := opts.FS.List(db.files.dir); slices.Contains(names, lockName) {
		return nil // a writer came meanwhile, so only a look under the lock counts
	}
	return err
}

// checkNoStore decides whether a directory without a manifest may become a new
// store. Only empty logs may be there, as a crash during creation leaves them.
func (db *DB) checkNoStore(names []string) error {
	for _, name := range names {
		number, ext, ok := parseFileName(name)
		if !ok {
			continue
		}
		used, err := ext == tableExt, error(nil)
		if !used {
			used, err = db.logIsUsed(number)
		}
		if err != nil {
			return err
		}
		if used {
			return corruption.At(filepath.Join(db.files.dir, manifest.Name), 0, "the file is missing, but %s is there", name)
		}
	}
	if db.opts.ReadOnly {
		return fmt.Errorf("no store there: %w", fs.ErrNotExist)
	}
	return nil
}

// resume carries on with the log and the manifest of a store that was closed cleanly.
func (db *DB) resume(v *view, logEnd wal.End, names []string) error {
	log, err := wal.Resume(db.opts.FS, db.files.path(v.buffers[0].logNumber, logExt), logEnd)
	if err != nil {
		return err
	}
	db.log.Store(log)
	if err := db.manifest.Resume(); err != nil {
		return err
	}
	db.noteFileNumbers(names)
	db.begin(v, names)
	return nil
}

// restart moves what the logs held into tables, and starts a new log and a new
// manifest. It relies on nothing that may not have been synced: what was read
// back may be in the system's memory only.
func (db *DB) restart(v *view, names []string) error {
	db.noteFileNumbers(names)
	var created []*levels.Table
	discard := func(err error) error {
		for _, t := range created {
			t.Release()
		}
		return err
	}
	version := v.Version
	for _, b := range slices.Backward(v.buffers) {
		tables, err := db.writeBuffer(b, version)
		created = append(created, tables...)
		if err == nil {
			version, err = version.Apply(levels.Adding(0, tables))
		}
		if err != nil {
			return discard(err)
		}
	}
	log, number, err := db.createLog()
	if err != nil {
		return discard(err)
	}
	err = db.manifest.Draft(&manifest.Edit{
		Settings: db.settings(), FlushedSeq: db.seq.Load(),
		OldestLog: number, Logs: []manifest.Log{{Number: number, Synced: log.Size()}},
		Added: describe(0, created),
	})
	if err != nil {
		return discard(db.discardLog(log, number, err))
	}
	db.log.Store(log)
	if err := db.manifest.Install(); err != nil {
		return err // either manifest may be in force now, so the files of both stay
	}
	db.begin(&view{buffers: []*buffer{db.newBuffer(number)}, Version: version}, names)
	return nil
}

func (db *DB) noteFileNumbers(names []string) {
	for _, name := range names {
		if number, _, ok := parseFileName(name); ok && number > db.files.lastNumber.Load() {
			db.files.lastNumber.Store(number)
		}
	}
}

// begin publishes the first view and deletes the files that it does not use.
func (db *DB) begin(v *view, names []string) {
	v.Activate()
	db.view.Store(v)
	live := map[string]bool{fileName(v.buffers[0].logNumber, logExt): true}
	for t := range v.Tables {
		live[fileName(t.Number, tableExt)] = true
	}
	for _, name := range names {
		if _, _, ok := parseFileName(name); ok && !live[name] {
			db.files.remove(filepath.Join(db.files.dir, name))
		}
	}
}
