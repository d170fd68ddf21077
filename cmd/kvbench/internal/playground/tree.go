package playground

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// source is a place where a lookup may find a key: the memtable or a table.
type source struct {
	Name    string // of the table's file, and empty for the memtable
	Level   int
	Entries []keyVersion // by key, and then newest first

	filter     *filterblock.Filter // nil if there is none
	filterRate float64             // of false positives, expected
}

// keyVersion is one entry of a source.
type keyVersion struct {
	Key, Value string
	Tombstone  bool
	Obsolete   bool // a newer entry has the same key
}

func versionOf(e *entry.Entry) keyVersion {
	return keyVersion{Key: string(e.Key), Value: string(e.Value), Tombstone: e.Kind == entry.Delete}
}

// tree is a store's sources in the order of a lookup: the memtable, and then the
// tables from the newest.
type tree []source

func (t tree) memtable() source { return t[0] }
func (t tree) tables() []source { return t[1:] }

func (t tree) entries() (count int) {
	for _, s := range t {
		count += len(s.Entries)
	}
	return count
}

// readTree reads the files of a store that is at rest.
func readTree(fsys vfs.FS) (tree, error) {
	_, store, err := manifest.Load(fsys, storeDir)
	if err != nil {
		return nil, err
	}
	memtable, err := readMemtable(fsys, store.Logs)
	if err != nil {
		return nil, err
	}
	t := tree{memtable}
	for _, listed := range slices.SortedFunc(slices.Values(store.Added), newestFirst) {
		table, err := readTable(fsys, listed)
		if err != nil {
			return nil, err
		}
		t = append(t, table)
	}
	t.markObsolete()
	return t, nil
}

func newestFirst(a, b manifest.Table) int {
	byRun := 0
	if a.Level == 0 {
		byRun = cmp.Compare(cmp.Or(b.Run, b.Number), cmp.Or(a.Run, a.Number))
	}
	return cmp.Or(cmp.Compare(a.Level, b.Level), byRun, bytes.Compare(a.Smallest, b.Smallest))
}

func (t tree) markObsolete() {
	seen := map[string]bool{}
	for _, s := range t {
		for i, e := range s.Entries {
			s.Entries[i].Obsolete = seen[e.Key]
			seen[e.Key] = true
		}
	}
}

// readMemtable reads the write-ahead logs, which hold the same entries.
func readMemtable(fsys vfs.FS, logs []manifest.Log) (source, error) {
	var entries []keyVersion
	for _, log := range logs {
		name := vfs.Join(storeDir, manifest.FileName(log.Number, manifest.LogExt))
		_, err := wal.Read(fsys, name, func(offset int64, record []byte) error {
			return entry.ReadRecord(name, offset, record, func(e *entry.Entry) { entries = append(entries, versionOf(e)) })
		})
		if err != nil {
			return source{}, err
		}
	}
	slices.Reverse(entries)
	slices.SortStableFunc(entries, func(a, b keyVersion) int { return cmp.Compare(a.Key, b.Key) })
	return source{Entries: entries}, nil
}

func readTable(fsys vfs.FS, listed manifest.Table) (source, error) {
	table := source{Name: manifest.FileName(listed.Number, manifest.TableExt), Level: listed.Level}
	file, err := fsys.Open(vfs.Join(storeDir, table.Name))
	if err != nil {
		return source{}, err
	}
	defer func() { _ = file.Close() }()
	reader, err := sstable.Open(file, table.Name, nil)
	if err != nil {
		return source{}, err
	}
	table.filter, err = reader.KeyFilter()
	if err != nil {
		return source{}, err
	}
	table.filterRate = reader.Filter.Rate

	var it sstable.Iterator
	it.Reset(reader, nil)
	defer it.Close()
	for e := it.SeekGE(nil); e != nil; e = it.Next() {
		table.Entries = append(table.Entries, versionOf(e))
	}
	return table, it.Err()
}
