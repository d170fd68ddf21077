package filterblock_test

import (
	"fmt"
	"log"

	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/filterblock"
)

// Build a table's filter block, decode it as a reader would, and query it.
func Example() {
	apple, lime, kiwi := filter.Hash([]byte("apple")), filter.Hash([]byte("lime")), filter.Hash([]byte("kiwi"))
	block, info := filterblock.Bloom(10).Build([]uint64{apple, lime}, 10)

	f, err := filterblock.Decode(info.Kind, block)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("lime:", f.MayContain(lime))
	fmt.Println("kiwi:", f.MayContain(kiwi), "because", f.Why(kiwi))
	// Output:
	// lime: true
	// kiwi: false because bit 482 of line 0 is 0
}
