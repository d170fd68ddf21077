package memtable_test

import (
	"fmt"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/memtable"
)

func Example() {
	m := memtable.New(1 << 20)
	m.Add(&entry.Entry{Seq: 1, Kind: entry.Put, Key: []byte("lime"), Value: []byte("green")})
	m.Add(&entry.Entry{Seq: 2, Kind: entry.Put, Key: []byte("apple"), Value: []byte("red")})
	m.Add(&entry.Entry{Seq: 3, Kind: entry.Delete, Key: []byte("lime")})

	var e entry.Entry
	now := m.Get([]byte("lime"), &entry.Latest, &e)
	m.Get([]byte("lime"), &entry.ReadPoint{Seq: 2}, &e)
	fmt.Printf("deleted now: %t, before that: %s\n", now == entry.Deleted, e.Value)

	sorted := entry.Merger{Sources: m.AppendIterators(nil)}
	for e := sorted.SeekGE(nil); e != nil; e = sorted.Next() {
		fmt.Printf("%s at %d\n", e.Key, e.Seq)
	}
	// Output:
	// deleted now: true, before that: green
	// apple at 2
	// lime at 3
	// lime at 1
}
