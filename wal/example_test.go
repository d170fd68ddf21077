package wal_test

import (
	"fmt"

	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// Write two records, tear the second as a crash might, and read what is left.
func Example() {
	fsys := vfs.NewMem()
	log, err := wal.Create(fsys, "example.wal")
	check(err)
	check(log.Append([]byte("synced")))
	check(log.Sync())
	check(log.Append([]byte("not synced")))
	check(log.Close())

	file, err := fsys.OpenWrite("example.wal")
	check(err)
	check(file.Truncate(log.End().Offset - 1))

	_, err = wal.Read(fsys, "example.wal", func(_ int64, record []byte) error {
		fmt.Printf("%s\n", record)
		return nil
	})
	check(err)
	// Output: synced
}
