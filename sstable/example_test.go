package sstable_test

import (
	"fmt"
	"log"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/sstable"
	"github.com/siftkv/siftkv/vfs"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Write a table with a filter, and see the filter turn a key away.
func Example() {
	file, err := vfs.NewMem().Create("fruit.sst")
	check(err)
	w := sstable.NewWriter(file, sstable.WriterOptions{Filter: filterblock.Bloom(10)})
	check(w.Add(&entry.Entry{Kind: entry.Put, Key: []byte("apple"), Value: []byte("red")}))
	check(w.Add(&entry.Entry{Kind: entry.Put, Key: []byte("lime"), Value: []byte("green")}))
	check(w.Finish())

	table, err := sstable.Open(file, "fruit.sst", nil)
	check(err)
	for _, key := range [][]byte{[]byte("lime"), []byte("kiwi")} {
		query, value := sstable.NewQuery(key), []byte(nil)
		maybe, err := table.MayContain(query.Hash)
		check(err)
		if maybe {
			value, _, err = table.Get(nil, key, query)
			check(err)
		}
		fmt.Printf("%s: maybe %t, value %q, blocks read %d\n", key, maybe, value, query.Counters.BlockReads.Load())
	}
	// Output:
	// lime: maybe true, value "green", blocks read 1
	// kiwi: maybe false, value "", blocks read 0
}
