package kv

import (
	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/manifest"
)

// transition is one step from a view to the next.
type transition struct {
	manifest.Edit // but for its tables, which follow from the Change
	levels.Change
	// buffers, if set, runs once the step is durable and returns the new memtables.
	buffers func(old []*buffer) []*buffer
}

// publish records a transition in the manifest and then shows it to readers.
func (db *DB) publish(t *transition) error {
	for _, table := range t.Change.Removed {
		t.Edit.Removed = append(t.Edit.Removed, table.Number)
	}
	for level, tables := range t.Change.Added {
		t.Edit.Added = append(t.Edit.Added, describe(level, tables)...)
	}
	old, err := db.swapView(t)
	if err != nil {
		return err
	}
	db.announce()
	old.Unref()
	return nil
}

func (db *DB) swapView(t *transition) (old *view, err error) {
	db.editMu.Lock()
	defer db.editMu.Unlock()
	if err := db.failure.Load(); err != nil {
		return nil, *err
	}
	old = db.view.Load()
	next := &view{buffers: old.buffers}
	if next.Version, err = old.Apply(t.Change); err == nil {
		err = db.manifest.Append(&t.Edit)
	}
	if err != nil {
		return nil, db.fail(err)
	}
	if t.buffers != nil {
		next.buffers = t.buffers(old.buffers)
	}
	next.Activate()
	db.view.Store(next)
	return old, nil
}

// publishNew is publish for tables that were just written. Their names must be
// durable before the manifest mentions them.
func (db *DB) publishNew(t *transition) error {
	err := db.opts.FS.SyncDir(db.files.dir)
	if err == nil {
		err = db.publish(t)
	}
	if err != nil {
		// If the manifest may name them, the store has failed and deletes nothing.
		for _, tables := range t.Change.Added {
			for _, table := range tables {
				table.Release()
			}
		}
	}
	return err
}

func describe(level int, tables []*levels.Table) []manifest.Table {
	described := make([]manifest.Table, len(tables))
	for i, t := range tables {
		described[i] = manifest.Table{
			Number: t.Number, Level: level, Size: t.Size, Fingerprint: t.Fingerprint,
			Smallest: t.Smallest, Largest: t.Largest, Hides: t.Hides,
		}
	}
	return described
}

func diskBytes(tables []*levels.Table) (sum int64) {
	for _, t := range tables {
		sum += t.Size
	}
	return sum
}
