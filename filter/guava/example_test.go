package guava_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log"

	"github.com/siftkv/siftkv/filter/guava"
)

// A filter that Java reads with BloomFilter.readFrom(in, Funnels.longFunnel()).
func Example() {
	long := func(n int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(n)) }
	f, err := guava.New(1000, 0.03)
	if err != nil {
		log.Fatal(err)
	}
	f.Add(long(42))

	var file bytes.Buffer
	if _, err := f.WriteTo(&file); err != nil {
		log.Fatal(err)
	}
	if f, err = guava.Read(&file); err != nil {
		log.Fatal(err)
	}
	fmt.Println(f.MayContain(long(42)), f.MayContain(long(43)))
	// Output: true false
}
