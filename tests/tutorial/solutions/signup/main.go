// Command signup solves the tutorial's exercise "Count the reads of a sign-up form".
package main

import (
	"fmt"
	"log"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

const names, tables = 10_000, 3

func main() {
	measure(filterblock.None())
	measure(filterblock.Bloom(10))
}

// measure stores the even names, and checks the odd ones.
func measure(policy filterblock.Policy) {
	db, err := kv.Open("names", &kv.Options{FS: vfs.NewMem(), Filter: policy, Compaction: kv.Tiered, CacheSize: 1})
	check(err)
	for table := range tables {
		for i := table; i < names; i += tables {
			check(db.Put(name(2*i), nil))
		}
		check(db.Flush())
	}
	for i := range names {
		_, err := db.Has(name(2*i + 1))
		check(err)
	}
	fmt.Printf("%-8v %6d blocks read\n", policy, db.Stats().BlockReads)
	check(db.Close())
}

func name(number int) []byte { return fmt.Appendf(nil, "user%05d", number) }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
