package sstable

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/vfs"
)

var errWrite = errors.New("write failed")

// flakyFile fails one write, and takes those before and after it.
type flakyFile struct {
	vfs.File
	writesBefore int
}

func (f *flakyFile) WriteAt(p []byte, offset int64) (int, error) {
	if f.writesBefore--; f.writesBefore == -1 {
		return 0, errWrite
	}
	return f.File.WriteAt(p, offset)
}

func TestTableOfSeveralBatchesIsWholeOrFails(t *testing.T) {
	value := make([]byte, 1000)
	for failing := 0; ; failing++ {
		memory, err := vfs.NewMem().Create("table")
		if err != nil {
			t.Fatal(err)
		}
		file, random := &flakyFile{memory, failing}, rand.NewChaCha8([32]byte{})
		w := NewWriter(file, WriterOptions{Filter: filterblock.Bloom(10)})
		for i := 0; i < 7*batchBytes/2/len(value) && err == nil; i++ {
			_, _ = random.Read(value)
			err = w.Add(&entry.Entry{Key: fmt.Appendf(nil, "%08d", i), Value: value, Kind: entry.Put})
		}
		if err == nil {
			err = w.Finish()
		}
		if w.Abandon(); file.writesBefore < 0 {
			if !errors.Is(err, errWrite) {
				t.Fatalf("write %d failed, and the writer gave %v", failing, err)
			}
			continue
		}
		r, openErr := Open(file, "table", nil)
		if err := cmp.Or(err, openErr); err != nil {
			t.Fatal(err)
		}
		if err := r.Verify(); err != nil {
			t.Fatal(err)
		}
		return
	}
}
