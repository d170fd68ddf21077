package kv

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/fuzzing"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// FuzzReplay adds two records to the log of a closed store.
func FuzzReplay(f *testing.F) {
	record := func(seq uint64, kind entry.Kind, value string) []byte {
		return entry.Append(binary.LittleEndian.AppendUint64(nil, seq), &entry.Entry{Kind: kind, Key: []byte("a"), Value: []byte(value)})
	}
	f.Add(record(4, entry.Put, "new"), record(5, entry.Delete, ""))
	f.Add(record(4, 9, ""), record(1<<63, entry.Put, ""))
	f.Add(append(record(4, entry.Put, ""), "\x01\x00\xff\xff\xff\x7f"...), []byte{})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		fuzzStore(t, manifest.FileName(2, manifest.LogExt), first, second)
	})
}

// FuzzManifestEdit adds a record to the manifest of a closed store.
func FuzzManifestEdit(f *testing.F) {
	f.Add([]byte(`{"removed":[3],"flushed_seq":2,"oldest_log":2,"logs":[{"number":2,"synced":20}]}`))
	f.Add([]byte(`{"added":[{"number":3,"level":7,"size":1,"smallest":"YQ==","largest":"Yg==","hides":-1}]}`))
	f.Add([]byte(`{"settings":{"filter":"none","prefix":"fixed:1","memtable_size":1024}}`))
	f.Fuzz(func(t *testing.T, edit []byte) { fuzzStore(t, manifest.Name, edit) })
}

// fuzzStore appends records, with good checksums, to one file of a small store.
// If the store then opens and passes Verify, its reads must agree, and a
// compaction must not change them.
func fuzzStore(t *testing.T, name string, records ...[]byte) {
	opts := &Options{FS: vfs.NewMem(), MemtableSize: 16 << 10, CacheSize: 1}
	db, err := Open(".", opts)
	fuzzing.Must(t, err)
	for _, key := range []string{"a", "b"} {
		fuzzing.Must(t, db.Put([]byte(key), []byte("old")))
	}
	fuzzing.Must(t, db.Flush())
	fuzzing.Must(t, db.Delete([]byte("b")))
	fuzzing.Must(t, db.Close())

	end, err := wal.Read(opts.FS, name, func(int64, []byte) error { return nil })
	fuzzing.Must(t, err)
	log, err := wal.Resume(opts.FS, name, end)
	fuzzing.Must(t, err)
	for _, record := range records {
		fuzzing.Must(t, log.Append(record))
	}
	fuzzing.Must(t, log.Close())

	defer fuzzing.LimitAllocation(t, int(log.End().Offset-end.Offset))()
	if db, err = Open(".", opts); fuzzing.Refused(t, err) {
		return
	}
	defer func() { fuzzing.Must(t, db.Close()) }()
	if fuzzing.Refused(t, db.Verify()) {
		return
	}
	before := agreedContents(t, db)
	fuzzing.Must(t, db.Compact(Range{}))
	if after := agreedContents(t, db); !bytes.Equal(before, after) {
		t.Fatalf("a compaction turned %q into %q", before, after)
	}
}

func agreedContents(t *testing.T, db *DB) (contents []byte) {
	it := db.NewIterator(Range{})
	for key, value := range it.All() {
		if got, err := db.Get(key); err != nil || !bytes.Equal(got, value) {
			t.Fatalf("a scan has %q = %q, but Get gives %q, %v", key, value, got, err)
		}
		contents = entry.Append(contents, &entry.Entry{Kind: entry.Put, Key: key, Value: value})
	}
	fuzzing.Must(t, it.Close())
	return contents
}
