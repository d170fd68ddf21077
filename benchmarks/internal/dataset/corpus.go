package dataset

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
)

// minCorpusBytes keeps the repeats of a corpus in different blocks, where they cannot help compression.
const minCorpusBytes = 256 << 10

// Corpus gives the keys of a Set real data as their values. It cuts the data
// into pieces of the set's value size, in key order, and repeats it as needed.
type Corpus struct {
	data      []byte
	valueSize int
}

// NewCorpus keeps data, which must be large enough that its repeats lie far apart.
func NewCorpus(set Set, data []byte) (Corpus, error) {
	if len(data) < minCorpusBytes {
		return Corpus{}, fmt.Errorf("the corpus has %d bytes, and needs at least %d", len(data), minCorpusBytes)
	}
	return Corpus{data, set.ValueSize}, nil
}

// Value returns the value of a stored key, which the caller must not change.
func (c Corpus) Value(rank int) []byte {
	piece := rank / 2 % (len(c.data) / c.valueSize)
	return c.data[piece*c.valueSize:][:c.valueSize]
}

// ReadFiles joins the regular files under dir that have one of the extensions,
// in order of name. It stops once it has enough for a Corpus of the set.
func (s Set) ReadFiles(dir string, extensions ...string) (data []byte, err error) {
	files := os.DirFS(dir)
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !slices.Contains(extensions, path.Ext(name)) {
			return err
		}
		if int64(len(data)) >= max(s.Bytes(), minCorpusBytes) {
			return fs.SkipAll
		}
		content, err := fs.ReadFile(files, name)
		data = append(data, content...)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", dir, err)
	}
	return data, nil
}
