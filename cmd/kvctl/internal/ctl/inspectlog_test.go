package ctl

import (
	"errors"
	"slices"
	"testing"

	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// sequenceFS opens the next of some files, whatever name is asked for.
type sequenceFS struct {
	vfs.FS
	names []string
}

func (f *sequenceFS) Open(string) (vfs.File, error) {
	name := f.names[0]
	f.names = f.names[1:]
	return f.FS.Open(name)
}

func TestRecordBeingWrittenIsNotDamage(t *testing.T) {
	fsys := vfs.NewMem()
	for name, lost := range map[string]int64{"whole": 0, "torn": 3} {
		log, err := wal.Create(fsys, name)
		if err != nil {
			t.Fatal(err)
		}
		err = errors.Join(log.Append([]byte("a record")), log.Close())
		file, openErr := fsys.OpenWrite(name)
		if err := errors.Join(err, openErr, file.Truncate(log.End().Offset-lost), file.Close()); err != nil {
			t.Fatal(err)
		}
	}
	for second, want := range map[string]wal.PartKind{"whole": beingWritten, "torn": wal.Damaged} {
		parts, err := readLogBesideWriter(&sequenceFS{fsys, []string{"torn", second}}, "log")
		if err != nil || !slices.ContainsFunc(parts, func(part wal.Part) bool { return part.Kind == want }) {
			t.Errorf("torn and then %s: got %+v, %v", second, parts, err)
		}
	}
}
