package kv_test

import (
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	dir, err := os.MkdirTemp("", "sift")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	db, err := kv.Open(dir, nil) // synced writes, Bloom filters at 10 bits a key
	check(err)
	check(db.Put([]byte("fruit/apple"), []byte("red")))
	check(db.Put([]byte("fruit/lime"), []byte("green")))

	value, err := db.Get([]byte("fruit/apple"))
	fmt.Println(string(value), err) // red <nil>
	_, err = db.Get([]byte("fruit/kiwi"))
	fmt.Println(err) // key not found

	it := db.NewIterator(kv.Prefix([]byte("fruit/")))
	for key, value := range it.All() {
		fmt.Printf("%s is %s\n", key, value)
	}
	check(it.Close())
	check(db.Close())

	// Output:
	// red <nil>
	// key not found
	// fruit/apple is red
	// fruit/lime is green
}

func openInMemory(opts kv.Options) *kv.DB {
	opts.FS = vfs.NewMem()
	db, err := kv.Open("store", &opts)
	check(err)
	return db
}

func ExampleDB_Write() {
	db := openInMemory(kv.Options{})
	check(db.Put([]byte("open/1"), []byte("water the plants")))
	before := db.NewSnapshot()

	var b kv.Batch
	b.Delete([]byte("open/1"))
	b.Put([]byte("done/1"), []byte("water the plants"))
	check(db.Write(&b))

	keys := [][]byte{[]byte("open/1"), []byte("done/1")}
	then, err := before.GetMany(keys)
	check(err)
	now, err := db.GetMany(keys)
	check(err)
	fmt.Printf("%q\n%q\n", then, now)
	check(before.Close())
	check(db.Close())
	// Output:
	// ["water the plants" ""]
	// ["" "water the plants"]
}

func ExampleDB_GetManyFunc() {
	db := openInMemory(kv.Options{})
	check(db.Put([]byte("lime"), []byte("green")))

	keys := [][]byte{[]byte("lime"), []byte("kiwi")}
	check(db.GetManyFunc(keys, func(i int, value []byte) bool {
		fmt.Printf("%s: %q, found: %t\n", keys[i], value, value != nil)
		return true
	}))
	check(db.Close())
	// Output:
	// lime: "green", found: true
	// kiwi: "", found: false
}

func ExampleDB_Update() {
	db := openInMemory(kv.Options{})
	for range 3 {
		check(db.Update([]byte("visits"), func(old []byte) ([]byte, error) {
			if old == nil {
				return []byte("1"), nil
			}
			n, err := strconv.Atoi(string(old))
			return []byte(strconv.Itoa(n + 1)), err
		}))
	}
	visits, err := db.Get([]byte("visits"))
	fmt.Println(string(visits), err)
	check(db.Close())
	// Output: 3 <nil>
}

func ExampleDB_Explain() {
	db := openInMemory(kv.Options{})
	check(db.Put([]byte("apple"), nil))
	check(db.Put([]byte("lime"), nil))
	check(db.Flush())

	trace, err := db.Explain([]byte("kiwi"))
	check(err)
	table := trace.Steps[len(trace.Steps)-1]
	fmt.Printf("%v: %s; %d blocks read\n", table.Outcome, table.Why, trace.BlockReads)
	check(db.Close())
	// Output: ruled out: bit 482 of line 0 is 0; 0 blocks read
}

func ExamplePrefix() {
	db := openInMemory(kv.Options{Prefix: filterblock.DelimitedPrefix('/', 2)})
	check(db.Put([]byte("user/1/name"), []byte("first")))
	check(db.Put([]byte("user/3/name"), []byte("third")))
	check(db.Flush())

	it := db.NewIterator(kv.Prefix([]byte("user/2/")))
	fmt.Println(it.First(), db.Stats().BlockReads)
	check(it.Close())
	check(db.Close())
	// Output: false 0
}

func ExampleDB_Checkpoint() {
	fsys := vfs.NewMem()
	db, err := kv.Open("store", &kv.Options{FS: fsys})
	check(err)
	check(db.Put([]byte("key"), []byte("value")))
	check(db.Checkpoint("backup"))

	backup, err := kv.Open("backup", &kv.Options{FS: fsys, ReadOnly: true})
	check(err)
	value, err := backup.Get([]byte("key"))
	fmt.Println(string(value), err, backup.Verify())
	check(backup.Close())
	check(db.Close())
	// Output: value <nil> <nil>
}
